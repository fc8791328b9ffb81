#pragma once

#include "broker/pool/lease_state.hpp"
#include "broker/pool/lifetime.hpp"

#include <functional>
#include <map>
#include <memory>

namespace broker {

/// Names a caller or a connection within one route, or a lease within one connection.
using Id = std::uint64_t;

/// What the I/O side reports about a connection.
struct ConnectionHealth {
    bool silent = false;
    bool closed = false;
    SessionCounts counts;
};

/// All that the scheduler knows about one connection. The connection's users share it and keep it up to date,
/// also after the scheduler has let go of it. It does no I/O and reads no clock.
class ConnectionState {
public:
    /// `limits` is the route's.
    ConnectionState(Id own_id, ServerKind kind, bool can_be_rebuilt, std::shared_ptr<SessionLimits> limits,
                    Time now)
        : id(own_id), rebuildable(can_be_rebuilt), lifetime(now), kind_(kind), limits_(std::move(limits)) {}

    const Id id;
    /// Logging in again would need no person.
    const bool rebuildable;
    Lifetime lifetime;
    ConnectionHealth health;
    std::map<Id, LeaseState> leases;
    /// Its login has expired, so not even its own master may start anything on it.
    bool expired = false;

    Id add_lease(Use use);
    void abandon_lease(Id lease, Time now);

    /// Nothing changes once it has closed.
    void observe(const ConnectionHealth& latest);
    void session_opened() { refusals_in_a_row_ = 0; }
    /// False if the server will never allow one.
    bool session_refused(Id lease, Time now);
    /// The server was asked for the usual number of sessions at once, and has answered.
    void limit_measured(Time now);
    /// Learns what there is to learn from the way in which it closed.
    void note_close(Time now);

    template <class Predicate>
    [[nodiscard]] std::size_t count_leases(Predicate predicate) const {
        return static_cast<std::size_t>(std::ranges::count_if(
            leases, [&](const auto& entry) { return std::invoke(predicate, entry.second); }));
    }
    [[nodiscard]] std::size_t sessions() const { return count_leases(&LeaseState::takes_slot); }
    [[nodiscard]] bool busy() const { return count_leases(&LeaseState::has_caller) > 0; }
    [[nodiscard]] Time last_used(Time now) const { return busy() ? now : lifetime.last_used(); }
    [[nodiscard]] bool in_service() const { return !lifetime.retired() && !health.closed; }
    /// Nobody uses it, and it can be rebuilt.
    [[nodiscard]] bool is_dispensable() const { return leases.empty() && rebuildable && !health.closed; }

    [[nodiscard]] std::size_t session_limit(Time now) const {
        return limits_->limit_for(kind_, rebuildable, now);
    }
    /// The limit, or else that it is no lower than usual.
    [[nodiscard]] bool knows_session_limit(Time now) const;
    /// Commands whose callers have gone can fill every slot for good.
    [[nodiscard]] bool is_clogged(Time now) const;

private:
    const ServerKind kind_;
    const std::shared_ptr<SessionLimits> limits_;
    Id next_lease_ = 1;
    std::size_t refusals_in_a_row_ = 0;
    /// Ids only rise, so a lease with a lower one was given before the last of those refusals came.
    Id first_lease_since_refusal_ = 0;
};

} // namespace broker
