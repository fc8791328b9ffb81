#pragma once

#include "broker/delegation/grants/copy_grant.hpp"
#include "broker/delegation/rules/command_grant.hpp"

namespace broker {

/// The session for a command, and its grant if it has one.
struct GrantedSession {
    LeasedChannel session;
    std::unique_ptr<CommandGrant> grant;
};

/// The way in to copies between two hosts: by a grant for one copy, by broker.toml's rules, and for
/// `broker rsync`. Usable from any executor; each call runs on its source's.
class Delegator {
public:
    Delegator(Pool& pool, EventLog& events) : services_{pool, events} {}

    CopyGrants& copy_grants() { return copy_grants_; }

    /// Whether it is a command on a host that a rule names as a source.
    [[nodiscard]] bool needs_shims(const proto::Run& request) const;

    /// Opens the session for such a command. If the source cannot hold the shims, a command that
    /// plainly needs them fails, and any other gets no grant.
    Task<GrantedSession> open_session(std::shared_ptr<Caller> caller, Route& source,
                                      AcquireRequest acquisition, const proto::Run& request);

    /// Serves `broker rsync`, and gives its exit status.
    Task<std::uint32_t> run_remote_copy(std::shared_ptr<Caller> caller, Route& source,
                                        AcquireRequest acquisition, const proto::Run& request);

private:
    void report(const Caller& caller, const proto::Run& request, const std::string& obstacle);
    Task<GrantedSession> open_with_shims(std::shared_ptr<CommandGrant::State> state,
                                         const proto::Run& request);

    CopyServices services_;
    CopyGrants copy_grants_{services_};
};

} // namespace broker
