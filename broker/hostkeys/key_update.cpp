#include "broker/hostkeys/key_update.hpp"

#include "broker/hostkeys/known_hosts_file.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "broker/libssh2/signature.hpp"
#include "proto/base/bytes.hpp"

namespace broker {
namespace {

constexpr std::size_t max_announced_keys = 64;

proto::Strings acceptable_keys(std::string_view announcement, const proto::Host& host) {
    proto::Strings keys;
    for (proto::Reader in(announcement); !in.done();) {
        const std::string key(in.string());
        const bool is_allowed =
            support_for(key) == KeySupport::ours &&
            std::ranges::any_of(host.algorithms.host_keys, [&](const std::string& algorithm) {
                return !algorithm.ends_with(certificate_suffix) && key_type_for(algorithm) == key_type(key);
            });
        if (proto::has(keys, key) || keys.size() == max_announced_keys) {
            proto::fail("the server names one key twice, or more than ", max_announced_keys);
        }
        if (is_allowed) {
            keys.push_back(key);
        }
    }
    return keys;
}

/// Not one that ssh would have written. `host,address` is what it used to write.
bool is_shaped_by_hand(const KnownHost& line) {
    return line.marker != KnownHost::Marker::none || proto::has_wildcard(line.names) ||
           std::ranges::count(line.names, ',') > 1;
}

} // namespace

KeyUpdate::KeyUpdate(const proto::Host& host, const std::string& name, std::string_view announcement,
                     KnownHostsCache& files)
    : host_(host), name_(name), files_(files) {
    const proto::Strings announced = acceptable_keys(announcement, host);
    new_keys_ = announced;
    bool must_stay = announced.empty();
    for (const std::string& path : host.trust.user_files) {
        for (const KnownHost& line : files.find(path, name)) {
            // We would never learn of a key that only OpenSSH has, so its absence says nothing.
            const bool is_old = !proto::has(announced, line.key) && support_for(line.key) == KeySupport::ours;
            must_stay = must_stay || is_shaped_by_hand(line) || (is_old && proto::has(line.names, ','));
            std::erase(new_keys_, line.key);
            if (is_old) {
                old_keys_.push_back(line.key);
                files_with_old_keys_.push_back(path);
            }
        }
    }
    proto::Strings involved = announced;
    involved.insert(involved.end(), old_keys_.begin(), old_keys_.end());
    const auto has_other_host = [&](const std::string& path) {
        return lists_for_other_host(read_known_hosts(path), name, involved);
    };
    if (must_stay || (!is_empty() && std::ranges::any_of(host.trust.user_files, has_other_host))) {
        new_keys_.clear();
        old_keys_.clear();
        files_with_old_keys_.clear();
    }
}

void KeyUpdate::check_proof(std::string_view signatures, std::string_view session_id,
                            const std::string& host_key_algorithm) {
    // As in OpenSSH, an RSA key must sign as it did in the key exchange, if one did.
    const bool exchange_used_rsa = key_type_for(host_key_algorithm) == "ssh-rsa";
    proto::Strings proved;
    proto::Reader in(signatures);
    for (const std::string& key : new_keys_) {
        const std::string_view signature = in.string();
        const bool is_rsa = key_type(key) == "ssh-rsa";
        if (is_rsa && !exchange_used_rsa && !key_type(signature).starts_with("rsa-sha2-")) {
            continue;
        }
        const std::string data =
            proto::Writer().string(host_key_proof_request).string(session_id).string(key).bytes();
        const bool has_wrong_algorithm =
            is_rsa && exchange_used_rsa && key_type(signature) != plain_algorithm(host_key_algorithm);
        if (has_wrong_algorithm || !is_signed_by(key, signature, data)) {
            proto::fail("the server gave a bad signature for its ", key_label(key), " key");
        }
        proved.push_back(key);
    }
    if (!in.done()) {
        proto::fail("the server's proof has bytes left over");
    }
    new_keys_ = proved;
}

void KeyUpdate::apply() const {
    const auto style = host_.trust.hash_names ? NameStyle::hashed : NameStyle::plain;
    const std::string& first_file = host_.trust.user_files.at(0);
    for (const std::string& key : new_keys_) {
        // Another account's login to this server may have been quicker.
        if (std::ranges::count(files_.find(first_file, name_), key, &KnownHost::key) == 0) {
            files_.add(first_file, name_, known_hosts_line(name_, key, style));
        }
    }
    for (const std::string& path : files_with_old_keys_) {
        files_.remove(path, name_, old_keys_);
    }
}

} // namespace broker
