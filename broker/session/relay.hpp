#pragma once

#include "broker/caller/caller.hpp"
#include "broker/session/watch.hpp"

namespace broker {

/// What a relay must know about the channel that it serves.
struct RelayPlan {
    const proto::Run& request;
    std::optional<std::size_t> terminal_request; ///< numbers for Channel::reply
    std::optional<std::size_t> start_request;
    std::optional<Duration> exit_grace;
    /// Called when the command has ended, which its output may outlast.
    std::function<void()> on_exit = [] {};
    /// Called when a held session is ended for having had no work in all of ControlPersist, with when it last
    /// had.
    std::function<void(Time)> on_idle = [](Time) {};
};

/// Carries a caller's input and output over a channel until it ends, and gives the exit status.
/// Fails if the command was refused, or the connection was lost before its output and status were complete.
Task<std::uint32_t> relay(Caller& caller, LeasedChannel& opened, const RelayPlan& plan, SessionWatch& watch);

} // namespace broker
