#pragma once

#include "client/mux/protocol.hpp"

namespace client {

/// Serves one stock ssh that has said hello at the ControlPath. It takes over this process's stdin, stdout
/// and stderr. With no `claim` it refuses sessions, and ssh then connects by itself.
void serve_mux_client(int socket, const std::string& path, const std::optional<mux::Claim>& claim);

} // namespace client
