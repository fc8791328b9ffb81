#pragma once

#include "proto/base/pattern.hpp"

namespace broker {

/// The faults of servers still in use that OpenSSH's client works around, too.
struct Quirks {
    bool pads_curve25519_wrongly = false; ///< about one login in 256 would fail
    bool hides_rsa_sha2 = false;          ///< it is missing from server-sig-algs
    bool has_only_sha1_certificates = false;
    bool hides_chosen_port = false; ///< it reports a remote forward from port 0 under that number
    bool refuses_utf8_mode = false; ///< in a terminal request
};

/// `greeting` is the server's first line.
inline Quirks quirks_of(std::string_view greeting) {
    const auto is = [&](std::string_view patterns) {
        const auto software = greeting.substr(greeting.find('-', std::string_view("SSH-").size()) + 1);
        return proto::matches_list(proto::split(patterns, " "), software);
    };
    return {is("OpenSSH_6.5* OpenSSH_6.6* !OpenSSH_6.6.1*"), is("OpenSSH_7.4*"),
            is("OpenSSH_5.* OpenSSH_6.* OpenSSH_7.* !OpenSSH_7.8* !OpenSSH_7.9*"), is("OpenSSH_5.*"),
            is("ConfD-*")};
}

} // namespace broker
