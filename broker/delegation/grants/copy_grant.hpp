#pragma once

#include "broker/caller/caller.hpp"
#include "broker/delegation/rsync/rsync_command.hpp"
#include "broker/delegation/transport/helped_copy.hpp"

namespace broker {

/// A grant for one copy: one rsync, with one path on its target, one way. Usable from any executor.
class CopyGrant {
public:
    CopyGrant(const proto::GrantRequest& request, TransferTarget target, std::optional<Secret> sudo_password);

    /// The program that an rsync on the controller asks for, and so names the grant.
    const std::string placeholder;
    const TransferTarget target;

    /// Fills in the order's target and command. Fails if the grant has ended, or if `command` asks for more
    /// than the grant's holder did.
    void approve(std::string_view command, TransferOrder& order) const;

    void end() { ended_ = true; }

private:
    const bool has_remote_source_;
    const RsyncPermit permit_;
    const std::optional<Secret> sudo_password_;
    const std::string sudo_password_name_;
    std::atomic<bool> ended_ = false;
};

/// The grants in force. Usable from any executor.
class CopyGrants {
public:
    explicit CopyGrants(CopyServices& services) : services_(services) {}

    /// Logs in to the hosts, and holds a grant until the caller ends its input or leaves. Runs on the
    /// target's executor.
    Task<proto::GrantEnded> serve(std::shared_ptr<Caller> caller, Route& target,
                                  const proto::GrantRequest& request);

    /// The grant for an rsync on the controller whose placeholder starts the command, if any.
    [[nodiscard]] std::shared_ptr<CopyGrant> named_in(const proto::Run& request) const;

private:
    Task<proto::GrantEnded> serve_source(std::shared_ptr<Caller> caller, std::shared_ptr<CopyGrant> grant,
                                         const proto::GrantRequest& request);

    CopyServices& services_;
    WeakRegistry<CopyGrant> by_placeholder_;
};

} // namespace broker
