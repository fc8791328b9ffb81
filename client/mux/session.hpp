#pragma once

#include "proto/target.hpp"

namespace client {

/// Serves one stock ssh that has said hello at the ControlPath. It takes over this process's stdin, stdout
/// and stderr. With no `target` it refuses sessions, and ssh then connects by itself.
void serve_mux_client(int socket, const std::string& path, const std::optional<proto::Target>& target);

} // namespace client
