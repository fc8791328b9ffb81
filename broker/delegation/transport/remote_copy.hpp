#pragma once

#include "broker/caller/caller.hpp"
#include "broker/delegation/transport/helped_copy.hpp"

namespace broker {

/// Serves `broker rsync` between two hosts, and gives its exit status. It takes one session on each host, and
/// depends on nothing else there. rsync is given its remote shell outright, so the source's own ssh is never
/// run. Runs on the source's executor.
Task<std::uint32_t> run_remote_copy(std::shared_ptr<Caller> caller, Route& source, AcquireRequest acquisition,
                                    CopyServices& services, const proto::Run& request);

} // namespace broker
