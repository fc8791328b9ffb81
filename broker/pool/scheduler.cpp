#include "broker/pool/scheduler.hpp"

#include <ranges>

namespace broker {
namespace {

using FailWhy = action::Fail::Why;
using CloseWhy = action::Close::Why;

constexpr Duration pause_after_failed_growth = 30s;
/// Leases become stuck, and limits are forgotten, with no event.
constexpr Duration review_while_queued = 1s;

/// A program answers within this. A person may take for ever, which must hold up no other caller.
constexpr Duration quick_answer = 1s;
/// Callers that arrive together should share one prompt. After this, each may have its own.
constexpr Duration longest_wait_for_prompt = 30s;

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
    for (Login& login : logins_) {
        login.is_aside = login.is_aside || login.asking_since <= now - quick_answer;
    }
    retire_due(around.settings, now);
    reclaim_due(now);
    share_failure(around, now);
    // The queue first, so that nothing expires under a caller who is already here.
    Plan plan{.review = serve_queue(around, now)};
    plan.review = std::min(plan.review, close_due(around.settings, now));
    drop_closed(now);

    const bool at_rest = connections_.empty() && queue_.empty() && logins_.empty();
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
    std::erase_if(connections_, [&](const auto& connection) {
        if (connection->health.closed) {
            term_.last_used = std::max(term_.last_used, connection->last_used(now));
            connection->note_close(now);
        }
        return connection->health.closed;
    });
}

void Scheduler::expire(bool holds_secrets) {
    actions_.emplace_back(action::Expire());
    end_term();
    for (const auto& connection : connections_) {
        connection->lifetime.retire();
        connection->expired = true;
    }
    // A caller's own login is a new one, unless it may have taken a remembered secret.
    for (Login& login : logins_) {
        if (holds_secrets || !login.caller) {
            cancel(login);
        }
    }
}

void Scheduler::inherit(const LoginTerm& term) {
    term_ = term;
    awaits_first_login_ = true;
}

void Scheduler::retire_due(const HostSettings& settings, Time now) {
    for (const auto& connection : connections_) {
        const auto expiry =
            connection->lifetime.decide(connection->busy(), idle_timeout(settings), settings.max_age, now);
        if (expiry.action == ExpiryDecision::Action::retire ||
            (connection->rebuildable && connection->is_clogged(now))) {
            connection->lifetime.retire();
        }
    }
}

Time Scheduler::close_due(const HostSettings& settings, Time now) {
    Time review = never;
    for (const auto& connection : connections_) {
        const auto expiry =
            connection->lifetime.decide(connection->busy(), idle_timeout(settings), settings.max_age, now);
        if (expiry.action == ExpiryDecision::Action::close) {
            close(*connection, connection->lifetime.retired() ? CloseWhy::retired : CloseWhy::idle);
        }
        review = std::min(review, expiry.review);
    }
    return review;
}

void Scheduler::close(ConnectionState& connection, CloseWhy why) {
    if (!std::exchange(connection.health.closed, true)) {
        connection.lifetime.retire();
        actions_.emplace_back(action::Close{connection.id, why});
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
    if (lacks_slot && (reclaims_extras(view, now) || reclaims_slot_for(waiter, view, now))) {
        return false;
    }
    const auto chosen = [&]() -> ConnectionState& { return *connections_.at(decision.connection); };
    switch (decision.action) {
    case Decision::Action::use:
        last_served_ = now;
        actions_.emplace_back(action::Lend{waiter.id, chosen().id, chosen().add_lease(waiter.caller.use)});
        return true;
    case Decision::Action::replace: close(chosen(), CloseWhy::retired); [[fallthrough]];
    case Decision::Action::log_in: start_login(waiter, now); return true;
    case Decision::Action::grow:
        logins_.push_back({std::nullopt, waiter.caller.effort, now});
        actions_.emplace_back(action::Grow{chosen().id, waiter.id});
        return false;
    case Decision::Action::refuse:
        actions_.emplace_back(action::Fail{waiter.id, FailWhy::no_slot});
        return true;
    case Decision::Action::wait: break;
    }
    return false;
}

void Scheduler::start_login(const Waiter& waiter, Time now) {
    const bool holds_back = !logins_.empty() && waiter.caller.could_prompt &&
                            tried_without_prompt_.insert(waiter.caller.needs).second;
    logins_.push_back({waiter.id, waiter.caller.effort, now});
    actions_.emplace_back(action::LogIn{waiter.id, !holds_back});
}

/// Whether the waiter is known to need a person too, and so had better share another's login.
bool Scheduler::waits_for_prompt(const Waiter& waiter, Time now) const {
    if (logins_.empty() || !waiter.caller.could_prompt ||
        !tried_without_prompt_.contains(waiter.caller.needs)) {
        return false;
    }
    const Duration patience = std::min(waiter.caller.effort.timeout, longest_wait_for_prompt);
    return now < std::max(waiter.since, logins_.back().since) + patience;
}

const Scheduler::Login* Scheduler::current_login() const {
    const auto found = std::ranges::find(logins_, false, &Login::is_aside);
    return found == logins_.end() ? nullptr : &*found;
}

Scheduler::Login& Scheduler::login_of(std::optional<Id> caller) {
    return *std::ranges::find(logins_, caller, &Login::caller);
}

/// Extra sessions go first, and one for each caller that waits. True if any is on its way out.
bool Scheduler::reclaims_extras(const RouteState& view, Time now) {
    std::vector<std::pair<ConnectionState*, Id>> held;
    std::size_t yielding = 0;
    auto candidate = view.connections.begin();
    for (const auto& connection : connections_) {
        const bool fits = candidate++->fits;
        for (const auto& [id, lease] : connection->leases) {
            if (fits && lease.is_extra() && lease.phase() == LeaseState::Phase::held) {
                held.emplace_back(connection.get(), id);
            }
            yielding += fits && lease.is_extra() && lease.is_yielding(now) ? 1 : 0;
        }
    }
    for (; !held.empty() && yielding < queue_.size(); ++yielding, held.pop_back()) {
        reclaim(*held.back().first, held.back().second, now);
    }
    return yielding > 0;
}

/// A held session goes before another login is made, or a caller is kept waiting. True while that is worth a
/// wait.
bool Scheduler::reclaims_slot_for(const Waiter& waiter, const RouteState& view, Time now) {
    const bool will_come_anyway =
        waiter.caller.prefers_to_queue && (view.transient > 0 || view.delegating > 0);
    std::optional<std::pair<ConnectionState*, Id>> oldest;
    auto candidate = view.connections.begin();
    for (const auto& connection : connections_) {
        const bool fits = candidate++->fits;
        for (const auto& [id, lease] : connection->leases) {
            if (fits && lease.is_yielding(now)) {
                return true;
            }
            if (fits && lease.phase() == LeaseState::Phase::held && !oldest && !will_come_anyway) {
                oldest = {connection.get(), id};
            }
        }
    }
    if (oldest) {
        reclaim(*oldest->first, oldest->second, now);
    }
    return oldest.has_value();
}

void Scheduler::reclaim(ConnectionState& connection, Id lease, Time now) {
    connection.leases.at(lease).enter(LeaseState::Phase::yielding, now);
    actions_.emplace_back(action::Reclaim{connection.id, lease});
}

void Scheduler::reclaim_due(Time now) {
    const bool all = std::exchange(reclaims_all_, false) || winding_down_;
    for (const auto& connection : connections_) {
        for (const auto& [id, lease] : connection->leases) {
            if (lease.phase() == LeaseState::Phase::held && (all || connection->lifetime.retired())) {
                reclaim(*connection, id, now);
            }
        }
    }
}

RouteState Scheduler::view_for(const Waiter& waiter, const Surroundings& around, Time now) const {
    const bool queue_moves = now < std::max(last_served_, waiter.since) + queue_stall(waiter.caller.use);
    RouteState view{.max_connections = around.settings.max_connections,
                    .logging_in = current_login() != nullptr,
                    .may_grow = now >= no_growth_until_,
                    .prefers_to_queue = waiter.caller.prefers_to_queue && queue_moves,
                    .sessions_needed = waiter.caller.sessions_needed};
    std::optional<std::size_t> last_resort;
    for (const auto& connection : connections_) {
        const bool needs_slot = waiter.caller.use != Use::tunnel;
        const bool has_use = connection->in_service() && !(needs_slot && connection->is_clogged(now));
        const bool usable = has_use && !connection->health.silent;
        // One caller's short timeout can mark a connection silent. If only a person could replace it, each
        // later caller waits out its own.
        const bool worth_a_wait =
            has_use && !usable && !connection->rebuildable && !waiter.caller.avoids_silent;
        if (worth_a_wait && around.fits(waiter.id, connection->id)) {
            last_resort = view.connections.size();
        }
        view.connections.push_back({.fits = usable && around.fits(waiter.id, connection->id),
                                    .counts = usable,
                                    .rebuildable = connection->rebuildable,
                                    .idle = !connection->busy(),
                                    .sessions = connection->sessions(),
                                    .limit = connection->session_limit(now)});
        view.knows_session_limit = view.knows_session_limit || connection->knows_session_limit(now);
        // Copies that hang on a silent connection must not keep new ones from starting on another.
        if (!connection->health.silent || !connection->rebuildable) {
            view.delegating += connection->count_leases(&LeaseState::is_delegating);
        }
        view.transient +=
            connection->count_leases([&](const LeaseState& lease) { return lease.is_transient(now); });
    }
    if (last_resort && !view.has_fitting()) {
        view.connections[*last_resort].fits = true;
    }
    view.logging_in = view.logging_in || (!view.has_fitting() && waits_for_prompt(waiter, now));
    return view;
}

/// Queueing and prompts take as long as they take. Only a wait for the server itself counts as connecting.
Time Scheduler::connect_deadline(const Waiter& waiter) const {
    const Login* login = current_login();
    if (login == nullptr || login->reaching_since == never || waiter.has_candidate) {
        return never;
    }
    return std::max(waiter.since, login->reaching_since) + waiter.caller.effort.timeout;
}

Id Scheduler::caller_arrived(const WaitingCaller& caller, Time now) {
    const Id id = next_id_++;
    const bool urgent = caller.returning || caller.use == Use::transfer;
    const std::string group =
        proto::cat(static_cast<int>(caller.use), caller.sessions_needed, caller.avoids_silent ? '-' : '+',
                   caller.prefers_to_queue ? '-' : '+', caller.could_prompt ? '-' : '+', caller.needs);
    tickets_[id] = queue_.push(group, urgent, {id, caller, now});
    return id;
}

void Scheduler::caller_left(Id caller) {
    queue_.remove(tickets_.extract(caller).mapped());
    end_login(caller);
}

std::shared_ptr<ConnectionState> Scheduler::login_succeeded(std::optional<Id> caller, ServerKind kind,
                                                            bool rebuildable, Time now) {
    end_login(caller);
    term_.last_used = now;
    term_.began = std::min(term_.began, now);
    awaits_first_login_ = false;
    return connections_.emplace_back(
        std::make_shared<ConnectionState>(next_id_++, kind, rebuildable, limits_, now));
}

void Scheduler::login_failed(std::optional<Id> caller, proto::Cause cause, Time now) {
    const Login& login = login_of(caller);
    if (cause == proto::Cause::unreachable && !login.is_aside) {
        unreachable_with_ = login.effort;
    }
    if (!caller && !login.cancelled) {
        no_growth_until_ = now + pause_after_failed_growth;
    }
    end_login(caller);
}

void Scheduler::end_login(std::optional<Id> caller) {
    const bool has_ended =
        std::erase_if(logins_, [&](const Login& login) { return login.caller == caller; }) > 0;
    if (logins_.empty()) {
        tried_without_prompt_.clear();
    }
    if (has_ended && winding_down_) {
        forget_secrets();
    }
}

void Scheduler::cancel(Login& login) {
    if (!std::exchange(login.cancelled, true)) {
        actions_.emplace_back(action::CancelLogin{login.caller});
    }
}

std::size_t Scheduler::retire_all(const std::vector<Id>& spared) {
    reclaims_all_ = true;
    std::size_t kept = 0;
    for (const auto& connection : connections_) {
        if (connection->rebuildable && !proto::has(spared, connection->id)) {
            connection->lifetime.retire();
        }
        kept += connection->in_service() && !connection->rebuildable ? 1 : 0;
    }
    for (Login& login : logins_) {
        if (!login.caller) {
            cancel(login);
        }
    }
    return kept;
}

void Scheduler::wind_down() {
    winding_down_ = true;
    forget_secrets();
}

void Scheduler::close_all() {
    end_term();
    for (Login& login : logins_) {
        cancel(login);
    }
    queue_.serve_each([&](const Waiter& waiter) {
        actions_.emplace_back(action::Fail{waiter.id, FailWhy::route_closed});
        return true;
    });
    for (const auto& connection : connections_) {
        close(*connection, CloseWhy::route_closed);
    }
}

void Scheduler::evict(Time last_used_by) {
    for (const auto& connection : connections_) {
        if (!has_queue() && connection->is_dispensable() &&
            connection->lifetime.last_used() <= last_used_by) {
            close(*connection, CloseWhy::evicted);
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
    return !logins_.empty() && !group.begin()->second.has_candidate;
}

Duration Scheduler::idle_timeout(const HostSettings& settings) const {
    return winding_down_ ? 0s : term_.hold.value_or(settings.idle_timeout);
}

} // namespace broker
