#pragma once

#include "broker/async/weak_registry.hpp"
#include "broker/caller/caller.hpp"
#include "broker/delegation/rsync/rsync_command.hpp"
#include "broker/delegation/transport/transfer.hpp"

namespace broker {

/// A grant for one copy: one rsync, from its source, with one path on its target, one way.
/// Usable from any executor.
class CopyGrant {
public:
    CopyGrant(const proto::GrantRequest& request, TransferTarget target, std::optional<Secret> sudo_password);

    const proto::Granted names;
    const TransferTarget target;
    const bool as_other_user;

    /// Whether rsync is to run on the controller.
    [[nodiscard]] bool is_local() const { return !source_route_; }
    [[nodiscard]] bool is_for(const proto::Target& source) const {
        return source_route_ == source.route_key();
    }

    /// Fills in the order's target and command. Fails if the grant has ended, or if `command` asks for more
    /// than the grant's holder did. Call it once for each command that names the grant, which is several only
    /// if its caller retries.
    void approve(std::string_view command, TransferOrder& order);

    void end() { ended_ = true; }

    void note_obstacle(std::string reason);
    [[nodiscard]] std::string obstacle() const;

private:
    const std::optional<std::string> source_route_;
    const RsyncPermit permit_;
    const std::optional<Secret> sudo_password_;
    const std::string sudo_password_name_;
    std::atomic<bool> ended_ = false;
    mutable std::mutex mutex_;
    std::string obstacle_;
};

/// The grants in force. Usable from any executor.
class CopyGrants {
public:
    /// Logs in to the target, and holds a grant until the caller ends its input or leaves. Runs on the
    /// target's executor.
    Task<proto::GrantEnded> serve(std::shared_ptr<Caller> caller, Route& target,
                                  const proto::GrantRequest& request);

    /// The grant whose placeholder is in the command, if any.
    [[nodiscard]] std::shared_ptr<CopyGrant> named_in(const proto::Run& request) const;

private:
    WeakRegistry<CopyGrant> by_placeholder_;
};

} // namespace broker
