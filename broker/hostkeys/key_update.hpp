#pragma once

#include "broker/hostkeys/known_hosts_cache.hpp"
#include "proto/target.hpp"

namespace broker {

/// What UpdateHostKeys would change in a caller's files, to match the keys that a server says it has.
class KeyUpdate {
public:
    /// `name` is the server's in the files, and `announcement` its keys, as strings. Like OpenSSH, it changes
    /// nothing where a person has shaped the lines, or another name has one of the keys. All must outlive it.
    KeyUpdate(const proto::Host& host, const std::string& name, std::string_view announcement,
              KnownHostsCache& files);

    [[nodiscard]] const proto::Strings& new_keys() const { return new_keys_; }
    [[nodiscard]] const proto::Strings& old_keys() const { return old_keys_; }
    [[nodiscard]] bool is_empty() const { return new_keys_.empty() && old_keys_.empty(); }

    /// Takes the server's answer to `hostkeys-prove-00@openssh.com`, and drops any new key that it proves
    /// only with SHA-1. Fails unless it holds the others. The last argument is the key exchange's.
    void check_proof(std::string_view signatures, std::string_view session_id,
                     const std::string& host_key_algorithm);

    /// Fails if it cannot. It adds before it removes, so the host is never unknown.
    void apply() const;

private:
    const proto::Host& host_;
    const std::string& name_;
    KnownHostsCache& files_;
    proto::Strings new_keys_;
    proto::Strings old_keys_;
    proto::Strings files_with_old_keys_;
};

constexpr std::string_view host_key_proof_request = "hostkeys-prove-00@openssh.com";

} // namespace broker
