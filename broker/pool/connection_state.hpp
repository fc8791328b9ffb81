#pragma once

#include "broker/pool/lifetime.hpp"
#include "broker/pool/placement.hpp"

#include <map>

namespace broker {

/// Names a caller, a connection or a lease within one route.
using Id = std::uint64_t;

/// What the I/O side reports about a connection.
struct ConnectionHealth {
    bool silent = false;
    bool closed = false;
    SessionCounts counts;
};

struct LeaseState {
    /// sshd keeps a slot until its command ends, which a close usually brings about within this.
    static constexpr Duration ordinary_close = 2s;

    Use use = Use::command;
    /// It serves other sessions, and does not end by itself.
    bool persistent = false;
    /// It ends soon after it is asked to.
    bool yields = false;
    Time asked_to_yield = never;
    Time abandoned_since = never;

    [[nodiscard]] bool takes_slot() const { return use != Use::tunnel; }
    [[nodiscard]] bool active() const { return abandoned_since == never; }
    [[nodiscard]] bool is_delegating() const { return active() && use == Use::delegating; }
    [[nodiscard]] bool can_yield() const { return yields && active() && asked_to_yield == never; }
    [[nodiscard]] bool is_yielding(Time now) const {
        return asked_to_yield != never && now - asked_to_yield < ordinary_close;
    }
    /// Its caller has gone, and its command has not.
    [[nodiscard]] bool is_stuck(Time now) const {
        return takes_slot() && !active() && now - abandoned_since >= ordinary_close;
    }
    /// Its slot will come free without anyone needing another first.
    [[nodiscard]] bool is_transient(Time now) const {
        return takes_slot() && (active() ? !persistent && !is_delegating() : !is_stuck(now));
    }
};

/// All that the scheduler knows about one connection.
struct ConnectionState {
    ServerKind kind = ServerKind::unknown;
    /// Logging in again would need no person.
    bool rebuildable = true;
    Lifetime lifetime;
    ConnectionHealth health;
    std::map<Id, LeaseState> leases;
    std::size_t refusals_in_a_row = 0;
    /// Ids only rise, so a lease with a lower one was given before the last of those refusals came.
    Id first_lease_since_refusal = 0;
    /// Its login has expired, so not even its own master may start anything on it.
    bool expired = false;

    template <class Predicate>
    [[nodiscard]] std::size_t count_leases(Predicate predicate) const {
        return static_cast<std::size_t>(
            std::ranges::count_if(leases, [&](const auto& entry) { return predicate(entry.second); }));
    }
    [[nodiscard]] std::size_t sessions() const {
        return count_leases([](const LeaseState& lease) { return lease.takes_slot(); });
    }
    [[nodiscard]] bool busy() const {
        return std::ranges::any_of(leases, [](const auto& entry) { return entry.second.active(); });
    }
    [[nodiscard]] bool in_service() const { return !lifetime.retired() && !health.closed; }
};

} // namespace broker
