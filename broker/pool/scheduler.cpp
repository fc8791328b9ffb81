#include "broker/pool/scheduler.hpp"

#include <ranges>

namespace broker {
namespace {

using FailWhy = action::Fail::Why;
using CloseWhy = action::Close::Why;

constexpr Duration pause_after_failed_growth = 30s;
/// Leases become stuck, and limits are forgotten, with no event.
constexpr Duration review_while_queued = 1s;

/// A queue that has served nobody for this long is no longer moving. Carried copies take turns by design, but
/// a plain command would have started at once over OpenSSH.
Duration queue_stall(Use use) {
    return use == Use::command ? 10s : 60s;
}

} // namespace

Scheduler::Plan Scheduler::step(const Surroundings& around, Time now) {
    drop_closed(now);
    const bool has_expired = now >= term_.expiry(around.settings.expire_after);
    if (has_expired) {
        expire(around.holds_secrets);
    }
    retire_due(around.settings, now);
    reclaim_due(now);
    share_failure(around, now);
    // The queue first, so that nothing expires under a caller who is already here.
    Plan plan{.review = serve_queue(around, now)};
    plan.review = std::min(plan.review, close_due(around.settings, now));
    drop_closed(now);

    const bool at_rest = connections_.empty() && queue_.empty() && !login_;
    const bool remembers = (around.holds_secrets && !has_expired) || awaits_first_login_;
    const Time too_idle = term_.last_used + idle_timeout(around.settings);
    if (at_rest && remembers && now < too_idle) {
        plan.review = std::min(plan.review, too_idle);
    } else if (at_rest) {
        end_term();
        plan.holds_nothing = true;
    }
    plan.review = std::min(plan.review, term_.expiry(around.settings.expire_after));
    plan.actions = std::exchange(actions_, {});
    return plan;
}

void Scheduler::drop_closed(Time now) {
    std::erase_if(connections_, [&](const auto& entry) {
        const ConnectionState& connection = entry.second;
        if (connection.health.closed) {
            const Time last_used = connection.busy() ? now : connection.lifetime.last_used();
            term_.last_used = std::max(term_.last_used, last_used);
            const bool after_one_session = connection.health.counts.closed == 1 && now - last_used < 1s;
            const bool may_be_appliance =
                connection.kind == ServerKind::unknown && !limits_.reuses_connections();
            if (after_one_session && may_be_appliance && !connection.lifetime.retired()) {
                limits_.note_hang_up();
            }
        }
        return connection.health.closed;
    });
}

void Scheduler::expire(bool holds_secrets) {
    actions_.emplace_back(action::Expire());
    end_term();
    for (ConnectionState& connection : std::views::values(connections_)) {
        connection.lifetime.retire();
        connection.expired = true;
    }
    // A caller's own login is a new one, unless it may have taken a remembered secret.
    if (login_ && (holds_secrets || !login_->caller)) {
        cancel_login();
    }
}

void Scheduler::inherit(const LoginTerm& term) {
    term_ = term;
    awaits_first_login_ = true;
}

void Scheduler::backdate_use(Id connection, Time last_used) {
    if (const auto found = connections_.find(connection); found != connections_.end()) {
        term_.last_used = last_used;
        found->second.lifetime.use(last_used);
    }
}

void Scheduler::retire_due(const HostSettings& settings, Time now) {
    for (ConnectionState& connection : std::views::values(connections_)) {
        const auto expiry =
            connection.lifetime.decide(connection.busy(), idle_timeout(settings), settings.max_age, now);
        if (expiry.action == ExpiryDecision::Action::retire ||
            (connection.rebuildable && is_clogged(connection, now))) {
            connection.lifetime.retire();
        }
    }
}

Time Scheduler::close_due(const HostSettings& settings, Time now) {
    Time review = never;
    for (auto& [id, connection] : connections_) {
        const auto expiry =
            connection.lifetime.decide(connection.busy(), idle_timeout(settings), settings.max_age, now);
        if (expiry.action == ExpiryDecision::Action::close) {
            close(id, connection.lifetime.retired() ? CloseWhy::retired : CloseWhy::idle);
        }
        review = std::min(review, expiry.review);
    }
    return review;
}

void Scheduler::close(Id id, CloseWhy why) {
    ConnectionState& connection = connections_.at(id);
    if (!std::exchange(connection.health.closed, true)) {
        connection.lifetime.retire();
        actions_.emplace_back(action::Close{id, why});
    }
}

/// A host that is down is down for all, and fifty callers must not each wait out a timeout in turn.
void Scheduler::share_failure(const Surroundings& around, Time now) {
    if (const auto tried = std::exchange(unreachable_with_, std::nullopt)) {
        queue_.serve_each([&](const Waiter& waiter) {
            const bool shares =
                !waiter.caller.effort.exceeds(*tried) && !view_for(waiter, around, now).has_fitting();
            if (shares) {
                actions_.emplace_back(action::Fail{waiter.id, FailWhy::login_failed});
            }
            return shares;
        });
    }
}

Time Scheduler::serve_queue(const Surroundings& around, Time now) {
    Time review = never;
    queue_.serve_each([&](Waiter& waiter) {
        if (serve(waiter, around, now)) {
            return true;
        }
        if (now >= connect_deadline(waiter)) {
            actions_.emplace_back(action::Fail{waiter.id, FailWhy::timed_out});
            return true;
        }
        review = std::min({review, connect_deadline(waiter), now + review_while_queued});
        return false;
    });
    return review;
}

/// False if the waiter must go on waiting.
bool Scheduler::serve(Waiter& waiter, const Surroundings& around, Time now) {
    const RouteState view = view_for(waiter, around, now);
    waiter.has_candidate = view.has_fitting();
    const Decision decision = decide(view, waiter.caller.use);
    const bool lacks_slot = decision.action != Decision::Action::use && waiter.has_candidate;
    if (lacks_slot && reclaims_slot_for(waiter, view, now)) {
        return false;
    }
    const auto chosen = std::next(connections_.begin(), static_cast<std::ptrdiff_t>(decision.connection));
    switch (decision.action) {
    case Decision::Action::use:
        last_served_ = now;
        actions_.emplace_back(
            action::Lend{waiter.id, chosen->first, add_lease(chosen->first, waiter.caller.use)});
        return true;
    case Decision::Action::replace: close(chosen->first, CloseWhy::retired); [[fallthrough]];
    case Decision::Action::log_in:
        login_ = {waiter.id, waiter.caller.effort, now};
        actions_.emplace_back(action::LogIn{waiter.id});
        return true;
    case Decision::Action::grow:
        login_ = {std::nullopt, waiter.caller.effort, now};
        actions_.emplace_back(action::Grow{chosen->first, waiter.id});
        return false;
    case Decision::Action::refuse:
        actions_.emplace_back(action::Fail{waiter.id, FailWhy::no_slot});
        return true;
    case Decision::Action::wait: break;
    }
    return false;
}

/// A held session goes before another login is made, or a caller is kept waiting. True while that is worth a
/// wait.
bool Scheduler::reclaims_slot_for(const Waiter& waiter, const RouteState& view, Time now) {
    const bool will_come_anyway =
        waiter.caller.prefers_to_queue && (view.transient > 0 || view.delegating > 0);
    std::optional<std::pair<Id, Id>> oldest;
    auto candidate = view.connections.begin();
    for (const auto& [id, connection] : connections_) {
        const bool fits = candidate++->fits;
        for (const auto& [lease_id, lease] : connection.leases) {
            if (fits && lease.is_yielding(now)) {
                return true;
            }
            if (fits && lease.can_yield() && !oldest && !will_come_anyway) {
                oldest = {id, lease_id};
            }
        }
    }
    if (oldest) {
        reclaim(oldest->first, oldest->second, now);
    }
    return oldest.has_value();
}

void Scheduler::reclaim(Id connection, Id lease, Time now) {
    find_lease(connection, lease)->asked_to_yield = now;
    actions_.emplace_back(action::Reclaim{connection, lease});
}

void Scheduler::reclaim_due(Time now) {
    const bool all = std::exchange(reclaims_all_, false) || winding_down_;
    for (const auto& [id, connection] : connections_) {
        for (const auto& [lease_id, lease] : connection.leases) {
            if (lease.can_yield() && (all || connection.lifetime.retired())) {
                reclaim(id, lease_id, now);
            }
        }
    }
}

RouteState Scheduler::view_for(const Waiter& waiter, const Surroundings& around, Time now) const {
    const bool queue_moves = now < std::max(last_served_, waiter.since) + queue_stall(waiter.caller.use);
    RouteState view{.max_connections = around.settings.max_connections,
                    .logging_in = login_.has_value(),
                    .may_grow = now >= no_growth_until_,
                    .prefers_to_queue = waiter.caller.prefers_to_queue && queue_moves};
    std::optional<std::size_t> last_resort;
    for (const auto& [id, connection] : connections_) {
        const bool needs_slot = waiter.caller.use != Use::tunnel;
        const bool has_use = connection.in_service() && !(needs_slot && is_clogged(connection, now));
        const bool usable = has_use && !connection.health.silent;
        // One caller's short timeout can mark a connection silent. If only a person could replace it, each
        // later caller waits out its own.
        const bool worth_a_wait =
            has_use && !usable && !connection.rebuildable && !waiter.caller.avoids_silent;
        if (worth_a_wait && around.fits(waiter.id, id)) {
            last_resort = view.connections.size();
        }
        view.connections.push_back({.fits = usable && around.fits(waiter.id, id),
                                    .counts = usable,
                                    .rebuildable = connection.rebuildable,
                                    .idle = !connection.busy(),
                                    .sessions = connection.sessions(),
                                    .limit = session_limit(connection, now)});
        view.knows_session_limit = view.knows_session_limit || knows_session_limit(connection, now);
        // Copies that hang on a silent connection must not keep new ones from starting on another.
        if (!connection.health.silent || !connection.rebuildable) {
            view.delegating +=
                connection.count_leases([](const LeaseState& lease) { return lease.is_delegating(); });
        }
        view.transient +=
            connection.count_leases([&](const LeaseState& lease) { return lease.is_transient(now); });
    }
    if (last_resort && !view.has_fitting()) {
        view.connections[*last_resort].fits = true;
    }
    return view;
}

/// Queueing and prompts take as long as they take. Only a wait for the server itself counts as connecting.
Time Scheduler::connect_deadline(const Waiter& waiter) const {
    if (!login_ || login_->reaching_since == never || waiter.has_candidate) {
        return never;
    }
    return std::max(waiter.since, login_->reaching_since) + waiter.caller.effort.timeout;
}

Id Scheduler::caller_arrived(const WaitingCaller& caller, Time now) {
    const Id id = next_id_++;
    const bool urgent = caller.returning || caller.use == Use::transfer;
    const std::string group = proto::cat(static_cast<int>(caller.use), caller.avoids_silent ? '-' : '+',
                                         caller.prefers_to_queue ? '-' : '+', caller.needs);
    tickets_[id] = queue_.push(group, urgent, {id, caller, now});
    return id;
}

void Scheduler::caller_left(Id caller) {
    queue_.remove(tickets_.extract(caller).mapped());
    if (login_ && login_->caller == caller) {
        end_login();
    }
}

void Scheduler::login_reaching(bool reaching, Time now) {
    login_->reaching_since = reaching ? std::min(login_->reaching_since, now) : never;
}

void Scheduler::login_prompted(Time until) {
    if (login_) {
        login_->reaching_since = std::max(login_->reaching_since, until);
    }
}

Id Scheduler::login_succeeded(ServerKind kind, bool rebuildable, Time now) {
    end_login();
    term_.last_used = now;
    term_.began = std::min(term_.began, now);
    awaits_first_login_ = false;
    connections_.emplace(next_id_, ConnectionState{kind, rebuildable, Lifetime(now)});
    return next_id_++;
}

void Scheduler::login_failed(proto::Cause cause, Time now) {
    if (cause == proto::Cause::unreachable) {
        unreachable_with_ = login_->effort;
    }
    if (!login_->caller && !login_->cancelled) {
        no_growth_until_ = now + pause_after_failed_growth;
    }
    end_login();
}

void Scheduler::end_login() {
    login_.reset();
    if (winding_down_) {
        forget_secrets();
    }
}

void Scheduler::cancel_login() {
    if (login_ && !std::exchange(login_->cancelled, true)) {
        actions_.emplace_back(action::CancelLogin());
    }
}

Id Scheduler::add_lease(Id connection, Use use) {
    if (const auto found = connections_.find(connection); found != connections_.end()) {
        found->second.leases[next_id_].use = use;
        // A server that hangs up after one session would cut the next one short.
        if (limits_.hangs_up() && use != Use::tunnel) {
            found->second.lifetime.retire();
        }
    }
    return next_id_++;
}

LeaseState* Scheduler::find_lease(Id connection, Id lease) {
    const auto found = connections_.find(connection);
    return found == connections_.end() ? nullptr : &found->second.leases.at(lease);
}

void Scheduler::set_persistent(Id connection, Id lease, bool persistent) {
    if (LeaseState* state = find_lease(connection, lease)) {
        state->persistent = persistent;
    }
}

void Scheduler::set_yielding(Id connection, Id lease) {
    if (LeaseState* state = find_lease(connection, lease)) {
        state->yields = state->persistent = true;
    }
}

void Scheduler::abandon_lease(Id connection, Id lease, Time now) {
    if (LeaseState* state = find_lease(connection, lease)) {
        state->abandoned_since = now;
        connections_.at(connection).lifetime.use(now);
    }
}

void Scheduler::end_lease(Id connection, Id lease) {
    if (find_lease(connection, lease) != nullptr) {
        connections_.at(connection).leases.erase(lease);
    }
}

void Scheduler::observe(Id connection, const ConnectionHealth& health) {
    if (const auto found = connections_.find(connection);
        found != connections_.end() && !found->second.health.closed) {
        found->second.health = health;
        limits_.note_counts(health.counts);
    }
}

void Scheduler::session_opened(Id connection) {
    connections_.at(connection).refusals_in_a_row = 0;
}

bool Scheduler::session_refused(Id id, Id lease, Time now) {
    ConnectionState& connection = connections_.at(id);
    const SessionCounts& counts = connection.health.counts;
    // Callers that were sent together are refused together, which says nothing more than one refusal does.
    const bool is_new_attempt = lease >= connection.first_lease_since_refusal;
    // Asking for more than the server was ever seen to allow is no sign that it now allows fewer.
    const bool asked_for_too_many =
        counts.open > 0 && connection.sessions() > std::min(session_limit(connection, now), counts.peak);
    if (is_new_attempt && !asked_for_too_many) {
        ++connection.refusals_in_a_row;
        connection.first_lease_since_refusal = next_id_;
    }
    if (counts.open > 0 || connection.refusals_in_a_row < SessionLimits::decisive_refusals) {
        limits_.note_refusal(counts, connection.refusals_in_a_row, now);
        return true;
    }
    if (counts.closed == 0) {
        return false;
    }
    // It has given all the sessions that it gives one connection.
    if (counts.closed == 1) {
        limits_.note_hang_up();
    }
    connection.lifetime.retire();
    return true;
}

void Scheduler::limit_measured(Id connection, Time now) {
    if (const SessionCounts& counts = connections_.at(connection).health.counts;
        counts.peak < usual_max_sessions) {
        limits_.note_refusal(counts, 0, now);
    }
}

void Scheduler::retire(Id connection) {
    if (const auto found = connections_.find(connection); found != connections_.end()) {
        found->second.lifetime.retire();
    }
}

std::size_t Scheduler::retire_all(const std::vector<Id>& spared) {
    reclaims_all_ = true;
    std::size_t kept = 0;
    for (auto& [id, connection] : connections_) {
        if (connection.rebuildable && !proto::has(spared, id)) {
            connection.lifetime.retire();
        }
        kept += connection.in_service() && !connection.rebuildable ? 1 : 0;
    }
    if (login_ && !login_->caller) {
        cancel_login();
    }
    return kept;
}

void Scheduler::wind_down() {
    winding_down_ = true;
    forget_secrets();
}

void Scheduler::close_all() {
    end_term();
    cancel_login();
    queue_.serve_each([&](const Waiter& waiter) {
        actions_.emplace_back(action::Fail{waiter.id, FailWhy::route_closed});
        return true;
    });
    for (const Id id : std::views::keys(connections_)) {
        close(id, CloseWhy::route_closed);
    }
}

void Scheduler::evict(Time last_used_by) {
    for (const auto& [id, connection] : connections_) {
        if (is_dispensable(connection) && connection.lifetime.last_used() <= last_used_by) {
            close(id, CloseWhy::evicted);
        }
    }
}

void Scheduler::end_term() {
    term_ = {};
    awaits_first_login_ = false;
    forget_secrets();
}

void Scheduler::forget_secrets() {
    actions_.emplace_back(action::ForgetSecrets());
}

std::vector<Scheduler::Queued> Scheduler::queued() const {
    std::map<WaitQueue<Waiter>::Rank, Queued> in_order;
    for (const auto& group : std::views::values(queue_.groups())) {
        for (const auto& [rank, waiter] : group) {
            in_order[rank] = {waiter.id, waiter.since, waits_for_login(group)};
        }
    }
    const auto all = std::views::values(in_order);
    return {all.begin(), all.end()};
}

bool Scheduler::waits_for_slot(Id caller) const {
    const auto& [name, rank] = tickets_.at(caller);
    const auto group = queue_.groups().find(name);
    return group != queue_.groups().end() && group->second.contains(rank) && !waits_for_login(group->second);
}

bool Scheduler::waits_for_login(const WaitQueue<Waiter>::Group& group) const {
    return login_ && !group.begin()->second.has_candidate;
}

std::size_t Scheduler::session_limit(const ConnectionState& connection, Time now) const {
    return limits_.limit_for(connection.kind, connection.rebuildable, now);
}

bool Scheduler::knows_session_limit(const ConnectionState& connection, Time now) const {
    return session_limit(connection, now) != unlimited || connection.health.counts.peak >= usual_max_sessions;
}

bool Scheduler::is_dispensable(const ConnectionState& connection) const {
    return queue_.empty() && connection.leases.empty() && connection.rebuildable && !connection.health.closed;
}

/// Commands whose callers have gone can fill every slot for good.
bool Scheduler::is_clogged(const ConnectionState& connection, Time now) const {
    return connection.count_leases([&](const LeaseState& lease) { return lease.is_stuck(now); }) >=
           session_limit(connection, now);
}

Duration Scheduler::idle_timeout(const HostSettings& settings) const {
    return winding_down_ ? 0s : term_.hold.value_or(settings.idle_timeout);
}

} // namespace broker
