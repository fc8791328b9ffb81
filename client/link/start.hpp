#pragma once

#include "proto/base/fd.hpp"

#include <string>

namespace client {

/// Starts the daemon that is installed beside us, once however many callers race, and connects to it.
/// Fails with the daemon's own complaint if it does not come up.
proto::Fd start_daemon(const std::string& socket);

} // namespace client
