#include "broker/pool/route.hpp"

#include "broker/log/log.hpp"

/// The queue: who is served next, and who logs in. The upkeep is in route_upkeep.cpp.
namespace broker {

using Action = Decision::Action;

Route::Route(const proto::Target& target, std::shared_ptr<RemoteServer> server, LoginServices& services)
    : address(target.host.endpoint.address()), via(target.via()), shared(target.reuse),
      server_(std::move(server)), services_(services), names_{address.host} {}

void Route::introduce(const proto::Host& host, const Settings& settings) {
    const std::scoped_lock lock(introductions_);
    if (const std::string name = proto::lower(host.name); !proto::has(names_, name)) {
        names_.push_back(name);
    }
    settings_ = settings.for_names(names_);
}

void Route::apply(const Settings& settings) {
    const std::scoped_lock lock(introductions_);
    settings_ = settings.for_names(names_);
    post(lane(), changed_.waker());
}

proto::Strings Route::names() const {
    const std::scoped_lock lock(introductions_);
    return names_;
}

HostSettings Route::settings() const {
    const std::scoped_lock lock(introductions_);
    return settings_;
}

Held::Fit Route::Waiter::fit(const std::shared_ptr<Held>& held) {
    for (const auto& [known, verdict] : fits) {
        if (known.lock() == held) {
            return verdict;
        }
    }
    return fits.emplace_back(held, held->fit(demand.target.host)).second;
}

std::size_t Route::limit_of(const Held& held) const {
    const bool doubtful = held.drops_unstarted_sessions() || (!held.is_well_known() && !multiplexes_);
    const bool cautious = hangs_up_ || (doubtful && held.rebuildable());
    return cautious ? 1 : limit_.value(Clock::now());
}

/// Commands whose callers have gone can fill every slot for good.
bool Route::is_clogged(const Held& held) const {
    const auto stuck = std::ranges::count_if(
        held.leases, [](const Lease* lease) { return lease->stuck() && lease->use() != Use::tunnel; });
    return static_cast<std::size_t>(stuck) >= limit_of(held);
}

RouteState Route::state_for(Waiter& waiter) const {
    RouteState state{.max_connections = settings().max_connections,
                     .logging_in = !turn_.expired(),
                     .may_grow = Clock::now() >= no_growth_until_};
    for (const auto& held : held_) {
        const bool usable = held->available() && (waiter.demand.use == Use::tunnel || !is_clogged(*held));
        state.connections.push_back({usable && waiter.fit(held) != Held::Fit::no, usable, held->rebuildable(),
                                     !held->busy(), held->sessions(), limit_of(*held)});
        for (const Lease* lease : held->leases) {
            const bool carries = lease->use() == Use::carrier && !lease->abandoned();
            state.carriers += carries ? 1 : 0;
            state.passing += !carries && (!lease->standing || lease->abandoned()) && !lease->stuck() &&
                                     lease->use() != Use::tunnel
                                 ? 1
                                 : 0;
        }
    }
    waiter.has_candidate = std::ranges::any_of(state.connections, &Candidate::fits);
    return state;
}

std::shared_ptr<Lease> Route::lend(const std::shared_ptr<Held>& held, Use use, Held::Fit fit) {
    auto lease = std::make_shared<Lease>(held, use, changed_.waker());
    lease->may_forward = fit != Held::Fit::without_forwarding;
    // A server that hangs up after one session would cut the next one short.
    held->tenure.retired = held->tenure.retired || (hangs_up_ && use != Use::tunnel);
    changed_.notify();
    return lease;
}

std::shared_ptr<Route::Turn> Route::take_turn() {
    std::shared_ptr<Turn> turn(new Turn, [wake = changed_.waker()](const Turn* ended) {
        delete ended;
        wake();
    });
    turn_ = turn;
    return turn;
}

/// False if the waiter must go on waiting.
bool Route::serve(Waiter& waiter) {
    const Decision decision = decide(state_for(waiter), waiter.demand.use);
    switch (decision.action) {
    case Action::use:
        waiter.lease =
            lend(held_[decision.connection], waiter.demand.use, waiter.fit(held_[decision.connection]));
        return true;
    case Action::replace: held_[decision.connection]->tenure.retired = true; [[fallthrough]];
    case Action::log_in: waiter.turn = take_turn(); return true;
    case Action::grow: {
        const Held& model = *held_[decision.connection];
        const Demand like{.target = model.origin,
                          .trusted_host_key = model.connection().negotiated().host_key};
        growth_ = Job(lane(), grow(shared_from_this(), like, take_turn()));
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

void Route::dispatch() {
    waiters_.remove_if([this](Waiter* waiter) {
        const bool served = waiter->failure || serve(*waiter);
        if (served) {
            waiter->served.notify();
        }
        return served;
    });
}

/// Queueing and prompts take as long as they take. Only a wait for the server itself counts as connecting.
Task<> Route::await_service(Waiter& waiter) {
    const Duration timeout = waiter.demand.target.host.connect_timeout;
    while (!waiter.lease && !waiter.turn && !waiter.failure) {
        Time deadline = never;
        if (const auto turn = turn_.lock(); turn && turn->reaching_since != never && !waiter.has_candidate) {
            deadline = std::max(waiter.since, turn->reaching_since) + timeout;
        }
        if (Clock::now() >= deadline) {
            proto::fail(proto::Cause::unreachable, "connect to host ", address.host, " port ", address.port,
                        ": Connection timed out");
        }
        co_await waiter.served.wait(deadline);
    }
    if (waiter.failure) {
        throw proto::Failure(*waiter.failure);
    }
}

Task<std::shared_ptr<Lease>> Route::acquire(const Demand& demand) {
    start_upkeep();
    Waiter waiter{demand};
    waiters_.insert(demand.returning || demand.use == Use::transfer ? waiters_.begin() : waiters_.end(),
                    &waiter);
    const AtExit leave([&] {
        waiters_.remove(&waiter);
        changed_.notify();
    });
    dispatch();
    co_await await_service(waiter);
    if (waiter.lease) {
        demand.attendant->debug("Using the broker's connection to ", address.text());
    } else {
        const auto held = co_await log_in_as(demand, waiter.turn);
        waiter.lease = lend(held, demand.use, held->fit(demand.target.host));
    }
    waiter.lease->held().callers += demand.returning || demand.use == Use::transfer ? 0 : 1;
    waiter.lease->activity.pid = demand.pid;
    co_return waiter.lease;
}

std::shared_ptr<Lease> Route::borrow(const proto::Host& caller) {
    for (const auto& held : held_) {
        if (const auto fit = held->fit(caller);
            fit != Held::Fit::no && !held->tenure.retired && !held->connection().closed()) {
            return lend(held, Use::tunnel, fit);
        }
    }
    return nullptr;
}

Task<std::shared_ptr<Held>> Route::log_in_as(const Demand& demand, std::shared_ptr<Turn> turn) {
    LoginRequest request{demand.target, settings(), demand.attendant, vault_, demand.trusted_host_key};
    request.on_reaching = [&](bool reaching) {
        turn->reaching_since = reaching ? std::min(turn->reaching_since, Clock::now()) : never;
        for (const Waiter* waiter : waiters_) {
            waiter->served.notify();
        }
    };
    try {
        Established established = co_await log_in(request, *server_, services_);
        if (request.vault != vault_ && !demand.trusted_host_key.empty()) {
            proto::fail("logged out meanwhile");
        }
        const auto held = std::make_shared<Held>(std::move(established), demand.target);
        held->connection().on_change(changed_.waker());
        held_.push_back(held);
        last_used_ = Clock::now();
        log::info("logged in to ", demand.target.describe(), " by ", held->login.credentials.methods);
        co_return held;
    } catch (const proto::Failure& failure) {
        share_failure(failure, demand);
        throw;
    }
}

/// A host that is down is down for all, and fifty callers must not each wait out a timeout in turn.
void Route::share_failure(const proto::Failure& failure, const Demand& failed) {
    for (Waiter* waiter : waiters_) {
        const auto& host = waiter->demand.target.host;
        if (failure.cause() == proto::Cause::unreachable && !waiter->has_candidate &&
            host.family == failed.target.host.family &&
            host.connect_timeout <= failed.target.host.connect_timeout) {
            waiter->failure = failure;
        }
    }
}

Task<> Route::grow(std::shared_ptr<Route> self, Demand demand, std::shared_ptr<Turn> turn) {
    try {
        co_await self->log_in_as(demand, turn);
    } catch (const proto::Failure& failure) {
        log::info("no further connection to ", address.text(), ", so callers queue: ", failure.what());
        no_growth_until_ = Clock::now() + 30s;
    }
}

bool Route::refused(Held& held) {
    const Multiplexer& channels = held.connection().channels();
    if (held.spares.yield(Clock::now())) {
        return true;
    }
    const std::size_t open = channels.open_sessions();
    // Callers that were sent together are refused together, which says nothing more than one refusal does.
    const bool expected = held.sessions() > std::min(limit_of(held), channels.peak_sessions()) && open > 0;
    held.refusals_in_a_row += expected ? 0 : 1;
    if (open == 0 && held.refusals_in_a_row >= SessionLimit::patience) {
        held.tenure.retired = channels.closed_sessions() > 0;
        hangs_up_ = hangs_up_ || channels.closed_sessions() == 1;
        return held.tenure.retired;
    }
    limit_.refused(open, channels.peak_sessions(), held.refusals_in_a_row, Clock::now());
    return true;
}

} // namespace broker
