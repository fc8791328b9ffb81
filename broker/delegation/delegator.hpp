#pragma once

#include "broker/delegation/shim_host.hpp"
#include "broker/delegation/transfer.hpp"

namespace broker {

/// What one command on a source may have the broker carry. Destroying it ends its transfers.
/// It lives on the source's executor.
class Grant {
public:
    struct Terms;

    explicit Grant(std::shared_ptr<Terms> terms);
    Grant(const Grant&) = delete;
    Grant& operator=(const Grant&) = delete;
    ~Grant();

    /// The command to send in place of the caller's.
    [[nodiscard]] std::string wrap(const std::string& command) const;

    /// Takes no new transfers. Those under way may still report how they ended.
    void expire();

private:
    std::shared_ptr<Terms> terms_;
    Job server_;
};

/// The session for a command, and its grant if it has one.
struct GrantedSession {
    LeasedChannel session;
    std::unique_ptr<Grant> grant;
};

/// Carries rsync between two hosts, by broker.toml's rules and for `broker rsync`. Usable from any executor;
/// each call runs on its source's.
class Delegator {
public:
    Delegator(Pool& pool, EventLog& events) : pool_(pool), events_(events) {}

    /// Whether it is a command on a host that some rule names as a source.
    [[nodiscard]] bool has_rules_for(const proto::Run& request) const;

    /// Opens the session for such a command. There is no grant if the source cannot hold the shims.
    Task<GrantedSession> open_session(std::shared_ptr<Caller> caller, Route& source,
                                      const proto::Run& request);

    /// Serves `broker rsync`, and gives its exit status.
    Task<std::uint32_t> run_remote_copy(std::shared_ptr<Caller> caller, Route& source,
                                        const proto::Run& request);

private:
    Task<GrantedSession> open_with_shims(std::shared_ptr<Grant::Terms> terms);

    Pool& pool_;
    EventLog& events_;
};

} // namespace broker
