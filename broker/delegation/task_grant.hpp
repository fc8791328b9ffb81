#pragma once

#include "broker/async/weak_registry.hpp"
#include "broker/delegation/rsync_command.hpp"
#include "broker/delegation/transfer.hpp"

namespace broker {

/// What one Ansible task allows: one rsync, from its source, with one path on its target, one way.
/// Usable from any executor.
class TaskGrant {
public:
    TaskGrant(const proto::GrantRequest& request, TransferTarget target, std::optional<Secret> sudo_password);

    const proto::Granted names;
    const TransferTarget target;
    const bool as_other_user;

    /// Whether rsync is to run on the controller.
    [[nodiscard]] bool is_local() const { return !source_route_; }
    [[nodiscard]] bool is_for(const proto::Target& source) const {
        return source_route_ == source.route_key();
    }

    /// Fills in the order's target and command. Fails if the grant has ended, or if `command` asks for more
    /// than the task did. Call it once for each command that Ansible sends, which is several only if that
    /// retries.
    void approve(std::string_view command, TransferOrder& order);

    void end() { ended_ = true; }

    void note_obstacle(std::string reason);
    [[nodiscard]] std::string obstacle() const;

private:
    const std::optional<std::string> source_route_;
    const RsyncPermit permit_;
    const std::optional<Secret> sudo_password_;
    std::atomic<bool> ended_ = false;
    mutable std::mutex mutex_;
    std::string obstacle_;
};

/// The grants in force. Usable from any executor.
class TaskGrants {
public:
    /// Logs in to the target, and holds a grant until the caller ends its input or leaves. Runs on the
    /// target's executor.
    Task<proto::GrantEnded> serve(std::shared_ptr<Caller> caller, Route& target,
                                  const proto::GrantRequest& request);

    /// The grant whose placeholder is in the command, if any.
    [[nodiscard]] std::shared_ptr<TaskGrant> named_in(const proto::Run& request) const;

private:
    WeakRegistry<TaskGrant> by_placeholder_;
};

} // namespace broker
