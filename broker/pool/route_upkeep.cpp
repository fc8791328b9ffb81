#include "broker/log/log.hpp"
#include "broker/pool/route.hpp"

#include <ranges>

/// What a route does between callers: keepalives, spares, expiry and retirement.
namespace broker {

void Route::start_upkeep() {
    if (!std::exchange(upkeep_running_, true)) {
        Job(lane(), upkeep(shared_from_this())).detach();
    }
}

Duration Route::idle_timeout(const HostSettings& settings) const {
    return shared ? hold_.value_or(settings.idle_timeout) : 0s;
}

Task<> Route::upkeep(std::shared_ptr<Route> self) {
    while (true) {
        const Time now = Clock::now();
        const HostSettings current = self->settings();
        for (const auto& held : held_) {
            held->tenure.retired =
                held->tenure.retired || (current.max_age && now >= held->tenure.opened + *current.max_age);
            if (held->connection().closed()) {
                bury(*held);
            }
        }
        std::erase_if(held_, [](const auto& held) { return held->connection().closed(); });
        // The queue first, so that nothing expires under a caller who is already here.
        const Time deadline = dispatch();

        // Timers stand still while a laptop sleeps, so look at the clock now and then.
        Time next =
            std::min(now + (waiters_.empty() ? 60s : 1s), no_growth_until_ > now ? no_growth_until_ : never);
        next = std::min(next, deadline);
        for (const auto& held : held_) {
            next = std::min(next, tend(*held, current, now));
        }
        const bool at_rest = held_.empty() && waiters_.empty() && turn_.expired();
        if (const Time expiry = last_used_ + idle_timeout(current);
            at_rest && !vault_->empty() && now < expiry) {
            next = std::min(next, expiry);
        } else if (at_rest) {
            forget_secrets();
            if (now >= server_->rejections.last_expiry()) {
                break;
            }
            next = server_->rejections.last_expiry();
        }
        if (std::ranges::none_of(held_, [](const auto& held) { return held->connection().closed(); })) {
            co_await changed_.wait(next);
        }
    }
    growth_ = Job();
    upkeep_running_ = false;
}

Time Route::tend(Held& held, const HostSettings& settings, Time now) {
    Connection& connection = held.connection();
    held.tenure.busy = held.busy();
    last_used_ = std::max(last_used_, held.tenure.busy ? now : held.tenure.last_used);
    multiplexes_ = multiplexes_ || connection.channels().closed_sessions() >= 2;
    held.tenure.retired = held.tenure.retired || (is_clogged(held) && held.rebuildable());
    const Fate fate = decide_fate(held.tenure, idle_timeout(settings), settings.max_age, now);
    if (fate.action == Fate::Action::close) {
        connection.close(held.tenure.retired ? "retired" : "idle");
        return never;
    }
    Time next = std::min(fate.review, held.keep_alive());
    if (shared && held.available() && connection.is_openssh() && waiters_.empty()) {
        const std::size_t slots = std::min(limit_of(held), usual_max_sessions);
        next =
            std::min(next, held.spares.refill(connection.channels(), slots - std::min(slots, held.sessions()),
                                              changed_.waker(), now));
    }
    return next;
}

void Route::bury(Held& held) {
    Connection& connection = held.connection();
    log::info("connection to ", address.text(), " closed: ", connection.why_closed());
    last_used_ = std::max(last_used_, held.tenure.last_used);
    const bool after_one_session =
        connection.channels().closed_sessions() == 1 && age_of(held.tenure.last_used) < 1s;
    hangs_up_ =
        hangs_up_ || (after_one_session && !held.is_well_known() && !multiplexes_ && !held.tenure.retired);
    held.forwards.clear();
    held.spares = {};
}

std::size_t Route::retire() {
    for (const auto& held : held_) {
        held->tenure.retired = held->tenure.retired || held->rebuildable();
    }
    growth_.cancel();
    changed_.notify();
    return static_cast<std::size_t>(
        std::ranges::count_if(held_, [](const auto& held) { return !held->tenure.retired; }));
}

void Route::forget_secrets() {
    // A new vault, so that a login under way cannot put anything back.
    *vault_ = {};
    vault_ = std::make_shared<Vault>();
    hold_.reset();
}

void Route::wind_down() {
    forget_secrets();
    hold_ = 0s;
    changed_.notify();
}

bool Route::close(const std::string& reason) {
    const auto turn = turn_.lock();
    const bool held_any = turn || !vault_->empty() || std::ranges::any_of(held_, [](const auto& held) {
                              return !held->connection().closed();
                          });
    forget_secrets();
    if (turn) {
        turn->cancelled_because = reason;
        turn->login.cancel();
    }
    waiters_.serve_each([&](Waiter* waiter) {
        waiter->failure.emplace(proto::Cause::other,
                                proto::cat("the wait for ", address.text(), " ended: ", reason));
        waiter->served.notify();
        return true;
    });
    growth_.cancel();
    for (const auto& held : held_) {
        held->tenure.retired = true;
        held->connection().close(reason);
    }
    changed_.notify();
    return held_any;
}

bool Route::is_dispensable(const Held& held) const {
    return waiters_.empty() && held.leases.empty() && held.rebuildable() && !held.connection().closed();
}

std::vector<Time> Route::dispensable_since() const {
    std::vector<Time> times;
    for (const auto& held : held_) {
        if (is_dispensable(*held)) {
            times.push_back(held->tenure.last_used);
        }
    }
    return times;
}

void Route::evict(Time last_used_by) {
    for (const auto& held : held_) {
        if (is_dispensable(*held) && held->tenure.last_used <= last_used_by) {
            held->tenure.retired = true;
            held->connection().close("idle, and the daemon is short of descriptors; raise ulimit -Hn");
        }
    }
}

void Route::describe(proto::Status& status, bool whole_commands) const {
    const auto add = [&](proto::ConnectionStatus connection) {
        connection.address = address;
        connection.names = names();
        connection.via = via;
        status.connections.push_back(std::move(connection));
    };
    for (const auto& held : held_) {
        if (!held->connection().closed()) {
            auto connection = held->describe(whole_commands);
            if (const std::size_t limit = limit_of(*held); limit != unlimited) {
                connection.slots = limit;
            }
            add(std::move(connection));
        }
    }
    const auto turn = turn_.lock();
    if (turn) {
        add({.state = turn->reaching_since != never ? "connecting" : "logging in",
             .age = age_of(turn->since)});
    }
    std::map<WaitQueue<Waiter*>::Rank, proto::Event> queued;
    for (const auto& [name, group] : waiters_.groups()) {
        const bool needs_login = turn && !group.begin()->second->has_candidate;
        for (const auto& [rank, waiter] : group) {
            queued[rank] = {address.text(), waiter->demand.pid, age_of(waiter->since),
                            needs_login ? "waits for the login" : "waits for a free slot",
                            waiter->demand.target.host.name};
        }
    }
    std::ranges::move(std::views::values(queued), std::back_inserter(status.queued));
}

} // namespace broker
