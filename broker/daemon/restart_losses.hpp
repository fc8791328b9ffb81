#pragma once

#include "broker/pool/pool.hpp"

namespace broker {

/// The routes whose logins a successor could not repeat with nobody present. Unless `force` is set, it fails
/// if there are any, or if somebody may be answering a prompt.
Task<proto::Strings> check_restart_losses(const Pool& pool, bool force);

} // namespace broker
