#include "client/config/security.hpp"

#include "client/config/algorithms.hpp"
#include "proto/base/failure.hpp"

#include <charconv>

namespace client {
namespace {

constexpr std::uint64_t min_rekey_bytes = 16;

proto::Strictness strictness_of(const std::string& word) {
    using enum proto::Strictness;
    return word == "no" ? no : word == "accept-new" ? accept_new : word == "ask" ? ask : yes;
}

proto::AgentAddition agent_addition_of(const Options& options) {
    using Mode = proto::AgentAddition::Mode;
    const proto::Strings words = proto::split(proto::lower(options.text("AddKeysToAgent")), " ");
    const std::string& first = words.at(0);
    if (words.size() == 1 && (first == "no" || first == "false")) {
        return {};
    }
    if (words.size() == 1 && (first == "yes" || first == "true" || first == "ask" || first == "confirm")) {
        return {first == "ask" ? Mode::ask : first == "confirm" ? Mode::confirm_each_use : Mode::yes};
    }
    const auto lifetime = proto::parse_duration(words.back());
    if (!lifetime || words.size() != (first == "confirm" ? 2 : 1)) {
        proto::fail("AddKeysToAgent must be yes, no, ask, confirm or a time, not ",
                    options.text("AddKeysToAgent"));
    }
    return {first == "confirm" ? Mode::confirm_each_use : Mode::yes, *lifetime};
}

/// Such as `512M` or `1.5G`.
std::optional<std::uint64_t> parse_size(std::string_view text) {
    constexpr std::string_view units = "bkmgtp";
    double size = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), size, std::chars_format::fixed);
    const std::size_t unit = end == text.end() ? 0 : end + 1 == text.end() ? units.find(*end) : units.size();
    if (error != std::errc() || unit >= units.size()) {
        return std::nullopt;
    }
    size *= static_cast<double>(std::uint64_t{1} << 10 * unit);
    return size >= 0 && size < 1e18 ? std::optional(static_cast<std::uint64_t>(size)) : std::nullopt;
}

/// By default, only where ssh itself looks after the file.
proto::KeyUpdates key_updates_of(const Options& options) {
    using enum proto::KeyUpdates;
    if (options.is_set("UpdateHostKeys")) {
        const std::string word = options.text("UpdateHostKeys");
        return word == "yes" ? yes : word == "ask" ? ask : no;
    }
    const bool is_usual_file =
        !options.is_set("UserKnownHostsFile") || options.text("UserKnownHostsFile") == "~/.ssh/known_hosts";
    return is_usual_file && options.text("VerifyHostKeyDNS") == "no" ? yes : no;
}

} // namespace

proto::Authentication authentication_of(const Options& options) {
    const std::array<std::pair<std::string_view, std::string_view>, 5> switches{
        {{"gssapi-with-mic", "GSSAPIAuthentication"},
         {"hostbased", "HostbasedAuthentication"},
         {"publickey", "PubkeyAuthentication"},
         {"keyboard-interactive", "KbdInteractiveAuthentication"},
         {"password", "PasswordAuthentication"}}};
    proto::Authentication authentication{
        .key_algorithms =
            assemble_algorithms("PubkeyAcceptedAlgorithms", options.text("PubkeyAcceptedAlgorithms")),
        .password_prompts = std::min(options.number("NumberOfPasswordPrompts"), 100U),
        .batch_mode = options.on("BatchMode"),
        .keys_are_named = options.is_set("IdentityFile"),
        .kerberos = {.delegates = options.on("GSSAPIDelegateCredentials"),
                     .client_identity = options.text("GSSAPIClientIdentity"),
                     .server_identity = options.text("GSSAPIServerIdentity")},
        .agent_addition = agent_addition_of(options)};
    if (const std::string keys = options.text("PubkeyAuthentication");
        keys == "unbound" || keys == "host-bound") {
        authentication.host_binding =
            keys == "unbound" ? proto::HostBinding::never : proto::HostBinding::always;
    }
    const std::string order = options.is_set("PreferredAuthentications")
                                  ? options.text("PreferredAuthentications")
                                  : "gssapi-with-mic,hostbased,publickey,keyboard-interactive,password";
    for (const auto& method : proto::split(order, ",")) {
        const auto* row = std::ranges::find(switches, method, &decltype(switches)::value_type::first);
        if (row != switches.end() && options.text(row->second) != "no") {
            (row - switches.begin() < 2 ? authentication.openssh_methods : authentication.methods)
                .push_back(method);
            if (method == "gssapi-with-mic") {
                authentication.kerberos.enabled = true;
                authentication.kerberos.position = static_cast<std::uint32_t>(authentication.methods.size());
            }
        }
    }
    return authentication;
}

proto::Algorithms algorithms_of(const Options& options) {
    const auto list = [&](std::string_view keyword) {
        return assemble_algorithms(keyword, options.text(keyword));
    };
    const std::string host_keys = options.text("HostKeyAlgorithms");
    return {list("KexAlgorithms"),
            list("HostKeyAlgorithms"),
            list("Ciphers"),
            list("MACs"),
            !host_keys.empty() && host_keys[0] != '+' && host_keys[0] != '-',
            options.on("Compression")};
}

proto::RekeyLimit rekey_limit_of(const Options& options) {
    const proto::Strings words = proto::split(proto::lower(options.text("RekeyLimit")), " ");
    const auto bytes = words.at(0) == "default" ? 0 : parse_size(words.at(0));
    const bool has_time = words.size() > 1 && words[1] != "none";
    const auto interval = has_time ? proto::parse_duration(words[1]) : std::chrono::seconds(0);
    if (!bytes || (*bytes != 0 && *bytes < min_rekey_bytes) || !interval || words.size() > 2) {
        proto::fail("RekeyLimit takes a size of at least 16 bytes and perhaps a time, such as 1G 1h, not ",
                    options.text("RekeyLimit"));
    }
    return {*bytes, *interval};
}

proto::Trust trust_of(const Options& options, const Tokens& tokens) {
    proto::Trust trust{.strictness = strictness_of(options.text("StrictHostKeyChecking")),
                       .hash_names = options.on("HashKnownHosts"),
                       .check_address = options.on("CheckHostIP"),
                       .skip_localhost = options.on("NoHostAuthenticationForLocalhost"),
                       .dns_allowed = options.text("VerifyHostKeyDNS") != "no",
                       .min_rsa_bits = options.number("RequiredRSASize"),
                       .authority_algorithms = assemble_algorithms("CASignatureAlgorithms",
                                                                   options.text("CASignatureAlgorithms")),
                       .updates = key_updates_of(options)};
    // No shell is involved, so a host's name stays one argument whatever is in it.
    for (const std::string& word :
         Directive{"KnownHostsCommand", options.unless_none("KnownHostsCommand")}.words()) {
        trust.command.push_back(tokens.known_hosts_argument(word));
    }
    return trust;
}

} // namespace client
