#pragma once

#include "client/fleet/member.hpp"
#include "client/fleet/report.hpp"

namespace client {

struct FleetOrder {
    std::string command;
    std::size_t max_parallel = 0;
    std::optional<std::chrono::seconds> timeout; ///< for each host
};

/// Runs the command on each member, from this one process, and adds each to the report. After a signal, those
/// that have not ended are added as failed.
void call_fleet(const std::vector<FleetMember>& members, const FleetOrder& order, FleetReport& report);

} // namespace client
