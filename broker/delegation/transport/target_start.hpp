#pragma once

#include "broker/delegation/transport/target_helper.hpp"

namespace broker {

/// The far end of a delegated transfer.
struct TransferTarget {
    std::shared_ptr<Route> route;
    AcquireRequest acquisition;
    bool sudo_allowed = false;
};

/// One approved call of the ssh shim.
struct TransferOrder {
    proto::Address source;
    std::uint32_t pid = 0; ///< of the caller that it is for
    TransferTarget target;
    std::string command; ///< for the target, rebuilt
    bool uses_sudo = false;
    bool reports_status = true; ///< in a line of our own, after the target's errors
    std::optional<SudoDialogue> sudo_dialogue;
    std::optional<TargetHelper> helper; ///< which takes the place of `command` where the target can run it
};

/// Opens a session for a transfer. Its failures name the target.
Task<LeasedChannel> open_target(const TransferTarget& target, std::uint32_t pid);

/// Starts an order's rsync, under its helper if the target can run that, and sees sudo through.
class TargetStart {
public:
    /// Sends a command, and gives the number of the session's request to run it.
    using Launch = std::function<std::size_t(const std::string&)>;

    explicit TargetStart(TransferOrder order) : order_(std::move(order)) {}

    /// That number, once rsync's data may follow. Nothing if the helper did not start, and the next attempt
    /// needs a new session. There is no third. It takes over the channel's on_change.
    Task<std::optional<std::size_t>> attempt(const LeasedChannel& session, const Launch& launch);

private:
    Task<std::optional<std::size_t>> attempt_confined(const LeasedChannel& session, const Launch& launch);

    TransferOrder order_;
    bool helper_has_failed_ = false;
};

} // namespace broker
