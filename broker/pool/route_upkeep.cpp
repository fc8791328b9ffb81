#include "broker/log/log.hpp"
#include "broker/pool/route.hpp"

#include <ranges>

/// What a route does between callers: keepalives, spares, expiry and retirement.
namespace broker {

void Route::start_upkeep() {
    if (!std::exchange(upkeep_running_, true)) {
        Job(executor(), upkeep(shared_from_this())).detach();
    }
}

Duration Route::idle_timeout(const HostSettings& settings) const {
    return shared ? hold_.value_or(settings.idle_timeout) : 0s;
}

Task<> Route::upkeep(std::shared_ptr<Route> self) {
    while (true) {
        const Time now = Clock::now();
        const HostSettings current = self->settings();
        for (const auto& pooled : pooled_) {
            pooled->lifetime.retired = pooled->lifetime.retired ||
                                       (current.max_age && now >= pooled->lifetime.opened + *current.max_age);
            if (pooled->connection().closed()) {
                on_closed(*pooled);
            }
        }
        std::erase_if(pooled_, [](const auto& pooled) { return pooled->connection().closed(); });
        // The queue first, so that nothing expires under a caller who is already here.
        const Time deadline = dispatch();

        // Timers stand still while a laptop sleeps, so look at the clock now and then.
        Time next =
            std::min(now + (waiters_.empty() ? 60s : 1s), no_growth_until_ > now ? no_growth_until_ : never);
        next = std::min(next, deadline);
        for (const auto& pooled : pooled_) {
            next = std::min(next, maintain(*pooled, current, now));
        }
        const bool at_rest = pooled_.empty() && waiters_.empty() && turn_.expired();
        if (const Time expiry = last_used_ + idle_timeout(current);
            at_rest && !secrets_->empty() && now < expiry) {
            next = std::min(next, expiry);
        } else if (at_rest) {
            forget_secrets();
            if (now >= server_->rejections.last_expiry()) {
                break;
            }
            next = server_->rejections.last_expiry();
        }
        if (std::ranges::none_of(pooled_, [](const auto& pooled) { return pooled->connection().closed(); })) {
            co_await changed_.wait(next);
        }
    }
    growth_ = Job();
    upkeep_running_ = false;
}

Time Route::maintain(PooledConnection& pooled, const HostSettings& settings, Time now) {
    Connection& connection = pooled.connection();
    pooled.lifetime.busy = pooled.busy();
    last_used_ = std::max(last_used_, pooled.lifetime.busy ? now : pooled.lifetime.last_used);
    multiplexes_ = multiplexes_ || connection.channels().closed_sessions() >= 2;
    pooled.lifetime.retired = pooled.lifetime.retired || (is_clogged(pooled) && pooled.rebuildable());
    const ExpiryDecision expiry =
        decide_expiry(pooled.lifetime, idle_timeout(settings), settings.max_age, now);
    if (expiry.action == ExpiryDecision::Action::close) {
        connection.close(pooled.lifetime.retired ? "retired" : "idle");
        return never;
    }
    Time next = std::min(expiry.review, pooled.keep_alive());
    if (shared && pooled.available() && connection.is_openssh() && waiters_.empty()) {
        const std::size_t slots = std::min(limit_of(pooled), usual_max_sessions);
        next = std::min(next, pooled.spares.refill(connection.channels(),
                                                   slots - std::min(slots, pooled.sessions()),
                                                   changed_.waker(), now));
    }
    return next;
}

void Route::on_closed(PooledConnection& pooled) {
    Connection& connection = pooled.connection();
    log::info("connection to ", address.text(), " closed: ", connection.why_closed());
    last_used_ = std::max(last_used_, pooled.lifetime.last_used);
    const bool after_one_session =
        connection.channels().closed_sessions() == 1 && age_of(pooled.lifetime.last_used) < 1s;
    hangs_up_ = hangs_up_ ||
                (after_one_session && !pooled.is_well_known() && !multiplexes_ && !pooled.lifetime.retired);
    pooled.forwards.clear();
    pooled.spares = {};
}

std::size_t Route::retire() {
    for (const auto& pooled : pooled_) {
        pooled->lifetime.retired = pooled->lifetime.retired || pooled->rebuildable();
    }
    growth_.cancel();
    changed_.notify();
    return static_cast<std::size_t>(
        std::ranges::count_if(pooled_, [](const auto& pooled) { return !pooled->lifetime.retired; }));
}

void Route::forget_secrets() {
    // A new store, so that a login under way cannot put anything back.
    *secrets_ = {};
    secrets_ = std::make_shared<SecretStore>();
    hold_.reset();
}

void Route::wind_down() {
    forget_secrets();
    hold_ = 0s;
    changed_.notify();
}

bool Route::close(const std::string& reason) {
    const auto turn = turn_.lock();
    const bool held_any = turn || !secrets_->empty() || std::ranges::any_of(pooled_, [](const auto& pooled) {
                              return !pooled->connection().closed();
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
    for (const auto& pooled : pooled_) {
        pooled->lifetime.retired = true;
        pooled->connection().close(reason);
    }
    changed_.notify();
    return held_any;
}

bool Route::is_dispensable(const PooledConnection& pooled) const {
    return waiters_.empty() && pooled.leases.empty() && pooled.rebuildable() && !pooled.connection().closed();
}

std::vector<Time> Route::dispensable_since() const {
    std::vector<Time> times;
    for (const auto& pooled : pooled_) {
        if (is_dispensable(*pooled)) {
            times.push_back(pooled->lifetime.last_used);
        }
    }
    return times;
}

void Route::evict(Time last_used_by) {
    for (const auto& pooled : pooled_) {
        if (is_dispensable(*pooled) && pooled->lifetime.last_used <= last_used_by) {
            pooled->lifetime.retired = true;
            pooled->connection().close("idle, and the daemon is short of descriptors; raise ulimit -Hn");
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
    for (const auto& pooled : pooled_) {
        if (!pooled->connection().closed()) {
            auto connection = pooled->describe(whole_commands);
            if (const std::size_t limit = limit_of(*pooled); limit != unlimited) {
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
            queued[rank] = {address.text(), waiter->acquisition.pid, age_of(waiter->since),
                            needs_login ? "waits for the login" : "waits for a free slot",
                            waiter->acquisition.target.host.name};
        }
    }
    std::ranges::move(std::views::values(queued), std::back_inserter(status.queued));
}

} // namespace broker
