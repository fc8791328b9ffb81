#include "broker/pool/connection_state.hpp"

namespace broker {

Id ConnectionState::add_lease(Use use) {
    leases.emplace(next_lease_, use);
    // A server that hangs up after one session would cut the next one short. But that is a guess, which one
    // lost connection can bring about, so it must not cost a login that only a person could replace.
    if (limits_->hangs_up() && use != Use::tunnel && rebuildable) {
        lifetime.retire();
    }
    return next_lease_++;
}

void ConnectionState::abandon_lease(Id lease, Time now) {
    leases.at(lease).abandon(now);
    lifetime.use(now);
}

void ConnectionState::observe(const ConnectionHealth& latest) {
    if (!health.closed) {
        health = latest;
        limits_->note_counts(health.counts);
    }
}

bool ConnectionState::session_refused(Id lease, Time now) {
    const SessionCounts& counts = health.counts;
    // Callers that were sent together are refused together, which says nothing more than one refusal does.
    const bool is_new_attempt = lease >= first_lease_since_refusal_;
    // Asking for more than the server was ever seen to allow is no sign that it now allows fewer.
    const bool asked_for_too_many = counts.open > 0 && sessions() > std::min(session_limit(now), counts.peak);
    if (is_new_attempt && !asked_for_too_many) {
        ++refusals_in_a_row_;
        first_lease_since_refusal_ = next_lease_;
    }
    if (counts.open > 0 || refusals_in_a_row_ < SessionLimits::decisive_refusals) {
        limits_->note_refusal(counts, refusals_in_a_row_, now);
        return true;
    }
    if (counts.closed == 0) {
        return false;
    }
    // It has given all the sessions that it gives one connection.
    if (counts.closed == 1) {
        limits_->note_hang_up();
    }
    lifetime.retire();
    return true;
}

void ConnectionState::limit_measured(Time now) {
    if (health.counts.peak < usual_max_sessions) {
        limits_->note_refusal(health.counts, 0, now);
    }
}

void ConnectionState::note_close(Time now) {
    const bool after_one_session = health.counts.closed == 1 && now - last_used(now) < 1s;
    const bool may_be_appliance = kind_ == ServerKind::unknown && !limits_->reuses_connections();
    if (after_one_session && may_be_appliance && !lifetime.retired()) {
        limits_->note_hang_up();
    }
}

bool ConnectionState::knows_session_limit(Time now) const {
    return session_limit(now) != unlimited || health.counts.peak >= usual_max_sessions;
}

bool ConnectionState::is_clogged(Time now) const {
    return count_leases([&](const LeaseState& lease) { return lease.is_stuck(now); }) >= session_limit(now);
}

} // namespace broker
