#pragma once

#include "broker/pool/route.hpp"

namespace broker {

/// sshd settles an account's groups, limits and right to enter once, at login. So where OpenSSH would log in
/// anew, this retires the held connections unless the host shows that nothing of the kind has changed. It
/// spares those that `broker login` holds, or that only a person could replace. Fails as opening a session
/// does. A password that the caller shows meanwhile stays in `acquisition`, for the new login.
Task<> retire_outdated_logins(Route& route, AcquireRequest& acquisition);

} // namespace broker
