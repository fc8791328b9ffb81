#include "broker/pool/route.hpp"

#include "broker/hostkeys/preload.hpp"
#include "broker/log/log.hpp"

/// The queue: who is served next, and who logs in. The upkeep is in route_upkeep.cpp.
namespace broker {

using Action = Decision::Action;

Route::Route(const proto::Target& target, std::shared_ptr<RemoteServer> server, LoginServices& services)
    : address(target.host.endpoint.address()), via(target.via()), shared(target.reuse),
      server_(std::move(server)), services_(services), names_{address.host} {}

void Route::introduce(const proto::Host& host, const std::shared_ptr<const Settings>& settings) {
    const std::scoped_lock lock(introductions_);
    const std::string name = proto::lower(host.name);
    const bool is_new = !proto::has(names_, name);
    if (is_new) {
        names_.push_back(name);
    }
    if (std::exchange(source_of_settings_, settings) != settings || is_new) {
        settings_ = settings->for_names(names_);
    }
}

void Route::apply(const std::shared_ptr<const Settings>& settings) {
    const std::scoped_lock lock(introductions_);
    source_of_settings_ = settings;
    settings_ = settings->for_names(names_);
    post(executor(), changed_.waker());
}

proto::Strings Route::names() const {
    const std::scoped_lock lock(introductions_);
    return names_;
}

HostSettings Route::settings() const {
    const std::scoped_lock lock(introductions_);
    return settings_;
}

Fit Route::Waiter::fit(const std::shared_ptr<PooledConnection>& pooled, KnownHostsCache& known_hosts) {
    for (const auto& [known, verdict] : fits) {
        if (known.lock() == pooled) {
            return verdict;
        }
    }
    return fits.emplace_back(pooled, pooled->fit(acquisition.target.host, known_hosts)).second;
}

std::size_t Route::limit_of(const PooledConnection& pooled) const {
    const bool doubtful = pooled.drops_unstarted_sessions() || (!pooled.is_well_known() && !multiplexes_);
    const bool cautious = hangs_up_ || (doubtful && pooled.rebuildable());
    return cautious ? 1 : limit_.value(Clock::now());
}

/// Commands whose callers have gone can fill every slot for good.
bool Route::is_clogged(const PooledConnection& pooled) const {
    const auto stuck = std::ranges::count_if(
        pooled.leases, [](const Lease* lease) { return lease->stuck() && lease->use() != Use::tunnel; });
    return static_cast<std::size_t>(stuck) >= limit_of(pooled);
}

RouteState Route::state_for(Waiter& waiter) const {
    RouteState state{.max_connections = settings().max_connections,
                     .logging_in = !turn_.expired(),
                     .may_grow = Clock::now() >= no_growth_until_};
    for (const auto& pooled : pooled_) {
        const bool usable =
            pooled->available() && (waiter.acquisition.use == Use::tunnel || !is_clogged(*pooled));
        state.connections.push_back({usable && waiter.fit(pooled, services_.known_hosts).may_use, usable,
                                     pooled->rebuildable(), !pooled->busy(), pooled->sessions(),
                                     limit_of(*pooled)});
        state.knows_session_limit = state.knows_session_limit || knows_session_limit(*pooled);
        for (const Lease* lease : pooled->leases) {
            const bool carries = lease->use() == Use::delegating && !lease->abandoned();
            state.delegating += carries ? 1 : 0;
            state.transient += !carries && (!lease->persistent || lease->abandoned()) && !lease->stuck() &&
                                       lease->use() != Use::tunnel
                                   ? 1
                                   : 0;
        }
    }
    // One caller's short timeout can mark a connection silent. If only a person could replace it, each
    // later caller waits out its own.
    if (std::ranges::none_of(state.connections, &Candidate::fits) && !waiter.acquisition.avoids_silent) {
        for (std::size_t at = 0; at < pooled_.size(); ++at) {
            const auto& pooled = pooled_[at];
            state.connections[at].fits = pooled->connection().silent() && !pooled->rebuildable() &&
                                         !pooled->connection().closed() && !pooled->lifetime.retired &&
                                         waiter.fit(pooled, services_.known_hosts).may_use;
        }
    }
    waiter.has_candidate = std::ranges::any_of(state.connections, &Candidate::fits);
    return state;
}

std::shared_ptr<Lease> Route::lend(const std::shared_ptr<PooledConnection>& pooled,
                                   const AcquireRequest& acquisition, Fit fit) {
    const Use use = acquisition.use;
    auto lease = std::make_shared<Lease>(pooled, use, changed_.waker());
    lease->may_forward = fit.may_forward;
    lease->keepalive = acquisition.target.host.keepalive;
    try {
        if (fit.host_key_is_new) {
            pooled->record_host_key(acquisition.target.host, services_.known_hosts);
        }
    } catch (const proto::Failure& failure) {
        acquisition.prompter->debug("Cannot add the host to known_hosts: ", failure.what());
    }
    // A server that hangs up after one session would cut the next one short.
    pooled->lifetime.retired = pooled->lifetime.retired || (hangs_up_ && use != Use::tunnel);
    changed_.notify();
    return lease;
}

std::shared_ptr<Route::LoginLock> Route::take_turn() {
    std::shared_ptr<LoginLock> turn(new LoginLock, [wake = changed_.waker()](const LoginLock* ended) {
        delete ended;
        wake();
    });
    turn_ = turn;
    return turn;
}

/// False if the waiter must go on waiting.
bool Route::serve(Waiter& waiter) {
    const Decision decision = decide(state_for(waiter), waiter.acquisition.use);
    switch (decision.action) {
    case Action::use:
        waiter.lease = lend(pooled_[decision.connection], waiter.acquisition,
                            waiter.fit(pooled_[decision.connection], services_.known_hosts));
        return true;
    case Action::replace: pooled_[decision.connection]->lifetime.retired = true; [[fallthrough]];
    case Action::log_in: waiter.turn = take_turn(); return true;
    case Action::grow: {
        const PooledConnection& model = *pooled_[decision.connection];
        const AcquireRequest like{.target = model.origin,
                                  .trusted_host_key = model.connection().negotiated().host_key};
        growth_ = Job(executor(), grow(shared_from_this(), like, take_turn()));
        return false;
    }
    case Action::refuse:
        waiter.failure.emplace(proto::Cause::no_slot,
                               proto::cat("no session is free on ", address.text(),
                                          ": raise its MaxSessions, or max_connections"));
        return true;
    case Action::wait: break;
    }
    return false;
}

Time Route::dispatch() {
    Time next_deadline = never;
    waiters_.serve_each([&](Waiter* waiter) {
        if (!waiter->failure && !serve(*waiter)) {
            const Time deadline = connect_deadline(*waiter);
            if (Clock::now() < deadline) {
                next_deadline = std::min(next_deadline, deadline);
                return false;
            }
            waiter->failure.emplace(proto::Cause::unreachable,
                                    proto::cat("connect to host ", address.host, " port ", address.port,
                                               ": Connection timed out"));
        }
        waiter->served.notify();
        return true;
    });
    return next_deadline;
}

/// Queueing and prompts take as long as they take. Only a wait for the server itself counts as connecting.
Time Route::connect_deadline(const Waiter& waiter) const {
    const auto turn = turn_.lock();
    if (!turn || turn->reaching_since == never || waiter.has_candidate) {
        return never;
    }
    return std::max(waiter.since, turn->reaching_since) + waiter.acquisition.target.host.connect_timeout;
}

Task<std::shared_ptr<Lease>> Route::acquire(const AcquireRequest& acquisition) {
    co_await preload_known_hosts(acquisition.target.host, services_.known_hosts);
    start_upkeep();
    Waiter waiter{acquisition};
    const std::string group =
        proto::cat(static_cast<int>(acquisition.use), acquisition.avoids_silent ? 'y' : 'n',
                   proto::encode(acquisition.target.host));
    const auto ticket =
        waiters_.push(group, acquisition.returning || acquisition.use == Use::transfer, &waiter);
    const AtExit leave([&] {
        waiters_.remove(ticket);
        changed_.notify();
    });
    dispatch();
    changed_.notify();
    while (!waiter.lease && !waiter.turn && !waiter.failure) {
        co_await waiter.served.wait();
    }
    if (waiter.failure) {
        throw proto::Failure(*waiter.failure);
    }
    if (waiter.lease) {
        acquisition.prompter->debug("Using the broker's connection to ", address.text());
    } else {
        const auto pooled = co_await log_in_as(acquisition, waiter.turn);
        waiter.lease =
            lend(pooled, acquisition, {.may_use = true, .may_forward = pooled->login.host_key_trusted});
    }
    waiter.lease->pooled().callers += acquisition.returning || acquisition.use == Use::transfer ? 0 : 1;
    waiter.lease->activity.pid = acquisition.pid;
    co_return waiter.lease;
}

std::shared_ptr<Lease> Route::borrow(const proto::Target& caller) {
    for (const auto& pooled : pooled_) {
        const Fit fit = pooled->fit(caller.host, services_.known_hosts);
        if (fit.may_use && !pooled->lifetime.retired && !pooled->connection().closed()) {
            return lend(pooled, {.target = caller, .use = Use::tunnel}, fit);
        }
    }
    return nullptr;
}

Task<LoginResult> Route::log_in_unless_cancelled(const LoginRequest& request, LoginLock& turn) {
    std::optional<LoginResult> result;
    try {
        if (turn.cancelled_because.empty()) {
            co_await run_as(turn.login, executor(),
                            detail::store(log_in(request, *server_, services_), result));
        }
    } catch (...) {
        if (turn.cancelled_because.empty()) {
            throw;
        }
    }
    if (!turn.cancelled_because.empty()) {
        proto::fail("login to ", address.text(), " ended: ", turn.cancelled_because);
    }
    co_return std::move(*result);
}

Task<std::shared_ptr<PooledConnection>> Route::log_in_as(const AcquireRequest& acquisition,
                                                         std::shared_ptr<LoginLock> turn) {
    LoginRequest request{acquisition.target, settings(), acquisition.prompter, secrets_,
                         acquisition.trusted_host_key};
    request.on_reaching = [&](bool reaching) {
        turn->reaching_since = reaching ? std::min(turn->reaching_since, Clock::now()) : never;
        changed_.notify();
    };
    try {
        LoginResult result = co_await log_in_unless_cancelled(request, *turn);
        const auto pooled = std::make_shared<PooledConnection>(std::move(result), acquisition.target);
        pooled->connection().on_change(changed_.waker());
        pooled_.push_back(pooled);
        last_used_ = Clock::now();
        log::info("logged in to ", acquisition.target.describe(), " by ", pooled->login.credentials.methods);
        co_return pooled;
    } catch (const proto::Failure& failure) {
        share_failure(failure, acquisition);
        throw;
    }
}

/// A host that is down is down for all, and fifty callers must not each wait out a timeout in turn.
void Route::share_failure(const proto::Failure& failure, const AcquireRequest& failed) {
    if (failure.cause() != proto::Cause::unreachable) {
        return;
    }
    const proto::Host& tried = failed.target.host;
    for (const auto& [name, group] : waiters_.groups()) {
        const Waiter& first = *group.begin()->second;
        const proto::Host& host = first.acquisition.target.host;
        const bool would_try_harder = host.family != tried.family ||
                                      host.connect_timeout > tried.connect_timeout ||
                                      host.connection_attempts > tried.connection_attempts;
        if (!first.has_candidate && !would_try_harder) {
            for (const auto& [rank, waiter] : group) {
                waiter->failure = failure;
            }
        }
    }
}

Task<> Route::grow(std::shared_ptr<Route> self, AcquireRequest acquisition, std::shared_ptr<LoginLock> turn) {
    try {
        co_await self->log_in_as(acquisition, turn);
    } catch (const proto::Failure& failure) {
        log::info("no further connection to ", address.text(), ", so callers queue: ", failure.what());
        no_growth_until_ = Clock::now() + 30s;
    }
}

bool Route::refused(PooledConnection& pooled) {
    const Multiplexer& channels = pooled.connection().channels();
    if (pooled.spares.yield(Clock::now())) {
        return true;
    }
    const std::size_t open = channels.open_sessions();
    // Callers that were sent together are refused together, which says nothing more than one refusal does.
    const bool expected =
        pooled.sessions() > std::min(limit_of(pooled), channels.peak_sessions()) && open > 0;
    pooled.refusals_in_a_row += expected ? 0 : 1;
    if (open == 0 && pooled.refusals_in_a_row >= SessionLimit::timeout) {
        pooled.lifetime.retired = channels.closed_sessions() > 0;
        hangs_up_ = hangs_up_ || channels.closed_sessions() == 1;
        return pooled.lifetime.retired;
    }
    limit_.refused(open, channels.peak_sessions(), pooled.refusals_in_a_row, Clock::now());
    return true;
}

} // namespace broker
