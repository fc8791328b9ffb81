#pragma once

#include "broker/auth/credentials.hpp"
#include "broker/hostkeys/host_key.hpp"
#include "broker/libssh2/transport.hpp"

/// The sharing rules of docs/logins.md, for a caller and a connection on the same route. They only
/// answer, and change nothing.
namespace broker {

/// What a caller may do with a connection. Each permission must be granted.
struct Fit {
    bool may_use = false;
    bool may_forward = false;
    bool host_key_is_new = false; ///< to the caller's known_hosts, where it should be recorded
};

/// Whether is_compatible() must be told the caller's Kerberos principal.
bool depends_on_principal(const proto::Host& caller, const Credentials& used);

/// Whether identity, algorithms and forwarded agent agree. `opener` made the connection.
bool is_compatible(const proto::Host& caller, const proto::Host& opener, const Credentials& used,
                   const Negotiated& agreed, const std::string& principal = "");

/// What remains: the caller's own verdict on the host key.
Fit fit_by_trust(const HostKeyCheck::Verdict& verdict);

} // namespace broker
