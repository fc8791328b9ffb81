#pragma once

#include "broker/connect/login.hpp"
#include "broker/pool/activity.hpp"
#include "broker/pool/policy.hpp"
#include "broker/pool/spares.hpp"

namespace broker {

class Lease;

/// What a caller may do with a connection. Each permission must be granted.
struct Fit {
    bool may_use = false;
    bool may_forward = false;
    bool host_key_is_new = false; ///< to the caller's known_hosts, where it should be recorded
};

/// A connection in the pool, with what is known about it.
class PooledConnection {
public:
    PooledConnection(LoginResult result, proto::Target target)
        : login(std::move(result)), origin(std::move(target)) {}

    /// How it suits a caller on the same route, by the sharing rules of docs/configuration.md.
    [[nodiscard]] Fit fit(const proto::Host& caller, KnownHostsCache& known_hosts) const;

    /// Adds the host key to the caller's known_hosts, as a login of its own would have. Fails if it cannot.
    void record_host_key(const proto::Host& caller, KnownHostsCache& known_hosts) const;

    /// Applies its own keepalive policy and its users', and closes it once all have given up. Says when
    /// to call again.
    Time keep_alive();

    [[nodiscard]] Connection& connection() const { return *login.connection; }
    [[nodiscard]] bool rebuildable() const { return !login.credentials.needs_person; }
    [[nodiscard]] bool available() const {
        return !lifetime.retired && !connection().closed() && !connection().silent();
    }

    /// OpenSSH and Dropbear take many sessions at once. Appliances often hang up at a second one.
    [[nodiscard]] bool is_well_known() const;

    /// Before 2025, Dropbear closes a session whose command is still on its way whenever another command
    /// ends.
    [[nodiscard]] bool drops_unstarted_sessions() const;

    [[nodiscard]] std::size_t sessions() const;
    /// Some caller is still there.
    [[nodiscard]] bool busy() const;

    [[nodiscard]] proto::ConnectionStatus describe(bool whole_commands) const;

    const LoginResult login;
    const proto::Target origin;
    Lifetime lifetime{Clock::now(), Clock::now()};
    Spares spares;
    std::vector<const Lease*> leases;
    std::uint64_t callers = 0;
    std::size_t refusals_in_a_row = 0;
    /// The host could not hold the shims for delegation, and is not asked again until then.
    Time no_shims_until;
    std::string no_shims_because;

    /// What `-O forward` set up, by ControlPath and forward. It lasts until cancelled.
    std::map<std::pair<std::string, std::string>, std::shared_ptr<void>> forwards;
    /// What serves the forwarded agent, while some caller forwards it.
    std::weak_ptr<void> agent_forwarder;

private:
    [[nodiscard]] bool has_identity_for(const proto::Host& caller) const;
    [[nodiscard]] bool has_algorithms_for(const proto::Algorithms& allowed) const;
    [[nodiscard]] Fit judge_host_key(const proto::Host& caller, KnownHostsCache& known_hosts) const;
    [[nodiscard]] proto::Keepalive own_keepalive() const;
};

/// A caller's place on a connection, which stays open while one is held.
class Lease {
public:
    Lease(std::shared_ptr<PooledConnection> pooled, Use use, std::function<void()> wake_route);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    [[nodiscard]] PooledConnection& pooled() const { return *pooled_; }
    [[nodiscard]] Connection& connection() const { return pooled_->connection(); }
    [[nodiscard]] Use use() const { return use_; }

    /// Another place on the same connection, for forwards that outlast this one's session.
    [[nodiscard]] std::shared_ptr<Lease> for_tunnel() const;

    /// The caller has gone, but sshd keeps the slot until the command ends.
    void abandon();
    [[nodiscard]] bool abandoned() const { return abandoned_since_ != never; }
    /// Abandoned for longer than an ordinary close takes.
    [[nodiscard]] bool stuck() const { return abandoned() && age_of(abandoned_since_) >= 2s; }

    void wake_route() const { wake_route_(); }

    Activity activity;
    bool may_forward = false;
    proto::Keepalive keepalive;
    /// It serves other sessions, and does not end by itself.
    bool persistent = false;

private:
    std::shared_ptr<PooledConnection> pooled_;
    Use use_;
    Time abandoned_since_ = never;
    std::function<void()> wake_route_;
};

} // namespace broker
