#pragma once

#include "proto/base/text.hpp"

namespace broker {

/// An OpenSSH certificate (PROTOCOL.certkeys), taken apart but not yet believed.
struct Certificate {
    /// Nothing for a plain key. Fails if it is malformed.
    static std::optional<Certificate> parse(std::string_view blob);

    /// Whether `authority` really signed it. Without that, no other field means anything.
    [[nodiscard]] bool is_genuine() const;

    /// Why it does not vouch for this host at this time, in OpenSSH's words. Nothing if it does.
    [[nodiscard]] std::optional<std::string> fault_for(const std::string& host, std::uint64_t unix_time,
                                                       const proto::Strings& signature_algorithms) const;

    std::uint64_t serial = 0;
    bool is_for_host = false;
    std::string key_id;
    proto::Strings principals;
    std::uint64_t valid_after = 0;
    std::uint64_t valid_before = 0;
    bool has_critical_options = false;
    std::string authority; ///< the CA's key
    std::string signature;
    std::string signed_part;
};

} // namespace broker
