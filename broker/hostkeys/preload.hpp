#pragma once

#include "broker/async/task.hpp"
#include "broker/hostkeys/host_key.hpp"

namespace broker {

/// Does the slow part of a HostKeyCheck on another thread, if there is one, so that a large known_hosts
/// stalls nobody else. A file that cannot be read is left for the check itself to report.
Task<> preload_known_hosts(const proto::Host& host, KnownHostsCache& files);

} // namespace broker
