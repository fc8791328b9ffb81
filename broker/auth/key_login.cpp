#include "broker/auth/key_login.hpp"

#include "broker/async/blocking.hpp"
#include "broker/auth/agent.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "broker/libssh2/private_key.hpp"
#include "broker/libssh2/quirks.hpp"

namespace broker {
namespace {

using Outcome = Userauth::Outcome;
using proto::cat;

bool takes_bound_keys(const Connection& connection) {
    return connection.transport().extension("publickey-hostbound@openssh.com") == "0";
}

/// Empty if the server does not say.
proto::Strings rsa_signatures_of(const Connection& connection, bool for_certificate) {
    const Quirks quirks = quirks_of(connection.negotiated().server_version);
    if (for_certificate && quirks.has_only_sha1_certificates) {
        return {"ssh-rsa"};
    }
    if (quirks.hides_rsa_sha2) {
        return {"rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"};
    }
    return proto::split(connection.transport().extension("server-sig-algs").value_or(""), ",");
}

bool is_on_token(const std::string& blob) {
    return key_type(blob).starts_with("sk-");
}

} // namespace

std::vector<KeyLogin::Offer> KeyLogin::read_key_files() {
    std::vector<Offer> keys;
    for (const auto& path : userauth_.host().identity.key_files) {
        Offer key;
        try {
            key.file = KeyFile::load(path);
        } catch (const proto::Failure& failure) {
            userauth_.note(failure.what());
        }
        key.blob = key.file ? key.file->public_key : load_public_key(path).value_or("");
        key.blob = key.blob.empty() ? load_public_key(path + ".pub").value_or("") : key.blob;
        if (key.file || !key.blob.empty()) {
            keys.push_back(std::move(key));
        } else if (userauth_.host().authentication.keys_are_named && ::access(path.c_str(), F_OK) != 0) {
            userauth_.note(cat("key ", path, " does not exist"));
        }
    }
    return keys;
}

void KeyLogin::add_certificates(const std::vector<Offer>& keys) {
    const auto& identity = userauth_.host().identity;
    proto::Strings paths = identity.certificate_files;
    for (const std::string& key_file : identity.key_files) {
        if (identity.certificate_files.empty()) {
            paths.push_back(key_file + "-cert.pub");
        }
        paths.insert(paths.end(), {key_file + ".pub", key_file});
    }
    std::ptrdiff_t added = 0;
    for (const auto& path : paths) {
        const auto certificate = load_public_key(path);
        if (!certificate || !key_type(*certificate).ends_with(certificate_suffix)) {
            continue;
        }
        const auto key = std::ranges::find_if(keys, [&](const Offer& one) {
            // An encrypted PEM file does not show its public key, so it goes by its name.
            const bool is_namesake = one.blob.empty() && one.file && path == one.file->path + "-cert.pub";
            return one.blob == plain_key(*certificate) || is_namesake;
        });
        const auto added_end = offers_.begin() + added;
        if (key != keys.end() &&
            std::ranges::find(offers_.begin(), added_end, *certificate, &Offer::blob) == added_end) {
            offers_.insert(offers_.begin() + added++, {*certificate, key->agent_key, key->file});
        }
    }
}

/// OpenSSH's order: certificates, named keys that the agent holds, the agent's others, and then the files.
Task<> KeyLogin::gather() {
    const auto& identity = userauth_.host().identity;
    proto::Strings in_agent;
    try {
        if (!identity.agent_socket.empty()) {
            in_agent = co_await agent_keys(identity.agent_socket, userauth_.connection().negotiated());
        }
    } catch (const proto::Failure& failure) {
        userauth_.prompter().debug("no agent: ", failure.what());
    }
    std::vector<Offer> keys = read_key_files();
    std::vector<Offer> unnamed;
    for (const auto& blob : in_agent) {
        if (const auto named = std::ranges::find(keys, blob, &Offer::blob); named != keys.end()) {
            named->agent_key = blob;
        } else {
            unnamed.push_back({blob, blob});
        }
    }
    std::ranges::stable_partition(keys, [](const Offer& key) { return !key.agent_key.empty(); });
    offers_ = keys;
    const auto files = std::ranges::find(offers_, "", &Offer::agent_key);
    offers_.insert(files, unnamed.begin(), identity.identities_only ? unnamed.begin() : unnamed.end());
    keys.insert(keys.end(), unnamed.begin(), unnamed.end());
    add_certificates(keys);
}

std::optional<std::string> KeyLogin::choose_algorithm(const std::string& blob) const {
    const std::string type = key_type(blob);
    const auto& allowed = userauth_.host().authentication.key_algorithms;
    if (!type.starts_with("ssh-rsa")) {
        return proto::has(allowed, type) ? std::optional(type) : std::nullopt;
    }
    // A server that names no algorithms (RFC 8332 section 3.3) is most likely one that knows only SHA-1.
    const proto::Strings accepted =
        rsa_signatures_of(userauth_.connection(), type.ends_with(certificate_suffix));
    const auto names = accepted.empty() ? proto::Strings{"ssh-rsa", "rsa-sha2-256"}
                                        : proto::Strings{"rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"};
    for (const auto& name : names) {
        const std::string algorithm = cat(name, type.ends_with(certificate_suffix) ? certificate_suffix : "");
        if (proto::has(allowed, algorithm) && (accepted.empty() || proto::has(accepted, name))) {
            return algorithm;
        }
    }
    return std::nullopt;
}

Task<Outcome> KeyLogin::attempt() {
    const bool can_bind = takes_bound_keys(userauth_.connection());
    if (userauth_.host().authentication.host_binding == proto::HostBinding::always && !can_bind) {
        userauth_.note("PubkeyAuthentication is host-bound, which the server lacks");
        co_return Outcome::failure;
    }
    if (!std::exchange(gathered_, true)) {
        co_await gather();
    }
    while (next_ < offers_.size() && userauth_.offers("publickey")) {
        const Outcome outcome = co_await offer(offers_[next_++]);
        if (outcome == Outcome::success || outcome == Outcome::partial) {
            co_return outcome;
        }
    }
    co_return Outcome::failure;
}

/// With the host key in it, a forwarded agent can tell which host a signature is for, and so hold a key to
/// the hosts that `ssh-add -h` named.
proto::Writer KeyLogin::request_for(const std::string& algorithm, const std::string& blob,
                                    bool is_signed) const {
    const Connection& connection = userauth_.connection();
    const auto binding = userauth_.host().authentication.host_binding;
    const bool is_offered = takes_bound_keys(connection);
    const bool binds = binding != proto::HostBinding::never && is_offered;
    proto::Writer request = userauth_.request(binds ? "publickey-hostbound-v00@openssh.com" : "publickey");
    request.boolean(is_signed).string(algorithm).string(blob);
    return binds ? request.string(connection.negotiated().host_key) : request;
}

Task<Outcome> KeyLogin::offer(Offer key) {
    if (key.blob.empty() && key.file) {
        const Opener reveal = [contents = key.file->contents](const Secret& passphrase) {
            return public_key_of(contents, passphrase);
        };
        key.blob = (co_await unlock(*key.file, reveal)).value_or("");
    }
    if (key.blob.empty() || (key.agent_key.empty() && !key.file)) {
        co_return Outcome::failure;
    }
    const auto algorithm = choose_algorithm(key.blob);
    if (!algorithm ||
        rsa_bits(plain_key(key.blob)).value_or(SIZE_MAX) < userauth_.host().trust.min_rsa_bits) {
        userauth_.prompter().debug("Skipping key ", fingerprint(key.blob),
                                   ": its algorithm or size is not allowed");
        co_return Outcome::failure;
    }
    userauth_.prompter().debug("Offering public key: ", key.file ? key.file->path : "agent", ' ', *algorithm,
                               ' ', fingerprint(key.blob));

    // Asking first spares a passphrase or a touch for a key that the server would not take.
    const std::string query = request_for(*algorithm, key.blob, false).bytes();
    if (const Outcome outcome = co_await userauth_.exchange(query); outcome != Outcome::more) {
        co_return outcome;
    }
    const std::string request = request_for(*algorithm, key.blob, true).bytes();
    const std::string data =
        proto::Writer().string(userauth_.connection().negotiated().session_id).raw(request).bytes();
    const auto signature = co_await sign(key, plain_algorithm(*algorithm), data);
    if (!signature) {
        co_return Outcome::failure;
    }
    const std::string field = proto::Writer().string(*signature).bytes();
    const Outcome outcome = co_await userauth_.exchange(request, field);
    accepted_file_ = outcome != Outcome::failure && key.file ? key.file->path : accepted_file_;
    used_token_ = used_token_ || (outcome != Outcome::failure && is_on_token(key.blob));
    co_return outcome;
}

Task<std::optional<std::string>> KeyLogin::sign(const Offer& key, std::string algorithm, std::string data) {
    try {
        if (!key.agent_key.empty()) {
            co_return co_await agent_sign(userauth_.host().identity.agent_socket,
                                          userauth_.connection().negotiated(), key.agent_key, algorithm,
                                          data);
        }
    } catch (const proto::Failure& failure) {
        userauth_.note(cat("key ", fingerprint(key.blob), ": ", failure.what()));
        co_return std::nullopt;
    }
    if (!key.file || is_on_token(key.blob)) {
        missed_token_ = true;
        co_return std::nullopt;
    }
    const Opener sign_data = [contents = key.file->contents, algorithm, data](const Secret& passphrase) {
        return sign_with(contents, passphrase, algorithm, data);
    };
    const auto signature = co_await unlock(*key.file, sign_data);
    if (signature) {
        co_await add_to_agent(*key.file);
    }
    co_return signature;
}

/// AddKeysToAgent. The key has just been unlocked, so its passphrase is at hand.
Task<> KeyLogin::add_to_agent(const KeyFile& file) {
    using Mode = proto::AgentAddition::Mode;
    const proto::AgentAddition& terms = userauth_.host().authentication.agent_addition;
    const std::string& agent = userauth_.host().identity.agent_socket;
    if (agent.empty() || terms.mode == Mode::no || terms.mode > Mode::confirm_each_use) {
        co_return;
    }
    if (terms.mode == Mode::ask) {
        const std::string question = cat("Add key ", file.path, " to agent (yes/no)? ");
        const auto answer = co_await userauth_.ask(proto::Prompt::Kind::confirmation, question);
        if (!answer || proto::lower(proto::trim(answer->view())) != "yes") {
            co_return;
        }
    }
    const auto exported = std::make_shared<std::optional<ExportedKey>>();
    const Opener take_key = [contents = file.contents, exported](const Secret& passphrase) {
        *exported = export_key(contents, passphrase);
        return std::optional<std::string>("done");
    };
    try {
        co_await unlock(file, take_key);
        if (auto& key = *exported) {
            key->comment = key->comment.empty() ? file.path : key->comment;
            co_await agent_add(agent, *key, terms);
        }
    } catch (const proto::Failure& failure) {
        userauth_.prompter().debug("Could not add ", file.path, " to the agent: ", failure.what());
    }
}

Task<std::optional<std::string>> KeyLogin::unlock(const KeyFile& file, const Opener& open) {
    const std::string name = sha256(file.contents.view());
    auto passphrase = file.encrypted ? secrets_.passphrase(name) : std::make_shared<const Secret>("");
    passphrase = passphrase ? passphrase : keyring_.find(name);
    const bool is_known = passphrase != nullptr;
    const std::uint32_t tries = is_known ? 1 : userauth_.host().authentication.password_prompts;
    for (std::uint32_t tried = 0; tried < tries; ++tried, passphrase = nullptr) {
        if (!passphrase) {
            const std::string question = cat("Enter passphrase for key '", file.path, "': ");
            const auto typed = co_await userauth_.ask(proto::Prompt::Kind::passphrase, question);
            if (!typed || typed->view().empty()) {
                userauth_.note(cat("key ", file.path, " needs its passphrase"));
                co_return std::nullopt;
            }
            passphrase = std::make_shared<const Secret>(*typed);
        }
        const std::function<std::string()> work = [open, passphrase] {
            return open(*passphrase).value_or("");
        };
        if (auto result = co_await run_blocking(work); result && !result->empty()) {
            if (file.encrypted) {
                using enum SecretStore::From;
                const auto shared = is_known ? passphrase : keyring_.obtain(name, [&] { return passphrase; });
                secrets_.hold_passphrase(name, shared, is_known ? keyring : person);
            }
            co_return result;
        }
    }
    userauth_.note(
        cat("key ", file.path,
            file.encrypted ? ": wrong passphrase" : " is damaged, or of a type that cannot sign here"));
    co_return std::nullopt;
}

} // namespace broker
