#pragma once

#include <string>

/// Getting a daemon of this client's version onto the socket, once however many callers race.
namespace client {

/// Starts the daemon that is installed beside us, unless one is there by then. Fails with the daemon's own
/// complaint if it does not come up.
void start_daemon(const std::string& socket);

/// Has an older daemon hand over, as `broker restart` does. Fails with Cause::needs_openssh, and what to
/// run, if that would lose a login or cannot be done, or if the daemon is newer than we are.
void replace_daemon(const std::string& socket);

} // namespace client
