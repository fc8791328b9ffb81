#include "broker/pool/route.hpp"

#include "broker/connect/host_trust.hpp"
#include "broker/hostkeys/preload.hpp"
#include "broker/log/log.hpp"

#include <ranges>

namespace broker {
namespace {

using proto::cat;
using proto::Cause;

/// Timers stand still while a laptop sleeps, so the clock is looked at this often.
constexpr Duration longest_wait = 60s;
constexpr Duration run_check_interval = 1s;
constexpr Duration queue_report_interval = 1s;

std::string needs_of(const proto::Target& target) {
    std::string needs = proto::encode(target.host);
    for (const proto::Host& jump : target.jumps) {
        needs += proto::encode(jump);
    }
    return needs;
}

/// Tells a caller what a login of its own would have.
void announce_reuse(const AcquireRequest& request, const Lease& lease, const proto::Address& address) {
    Prompter& caller = *request.prompter;
    caller.report(proto::LoginStage::reusing, "Using the broker's connection to ", address.text());
    if (request.target.wants_proxy_errors && !request.returning) {
        for (const std::string& line : lease.pooled().login.proxy_lines) {
            caller.tell(proto::Notice::Level::error, line);
        }
    }
    if (!lease.may_forward() && !request.returning) {
        caller.tell(proto::Notice::Level::error, cat("WARNING: the host key of ", address.text(),
                                                     " differs from known_hosts; forwarding is disabled."));
    }
}

} // namespace

Route::Route(const proto::Target& target, std::uint64_t serial, std::shared_ptr<RemoteServer> server,
             LoginServices& services)
    : number(serial), first_target(target), address(target.host.endpoint.address()), via(target.via()),
      shared(target.reuse), names(address.host), login(*server, services), server_(std::move(server)),
      known_hosts_(services.known_hosts) {}

audit::Subject Route::subject_for(const proto::Target& target, audit::Origin origin) const {
    const proto::Strings known = target.inventory_name.empty() ? names.in_inventory() : proto::Strings();
    if (known.size() != 1) {
        return {std::move(origin), target.name_for_people(), address.text()};
    }
    return {std::move(origin), known.front(), address.text(),
            target.host.name == address.host ? "" : target.host.name};
}

Task<std::shared_ptr<Lease>> Route::acquire(const AcquireRequest& request) {
    const proto::Host& host = request.target.host;
    co_await preload_known_hosts(host, known_hosts_);
    CallerFacts facts;
    // Before its turn, so that a slow command holds up nobody else.
    if (!host.trust.command.empty() && !host.algorithms.host_key_order_is_chosen) {
        const HostKeyCheck check(host, known_hosts_);
        facts.listed_keys = co_await run_known_hosts_command(*request.prompter, check);
    }
    while (true) {
        co_await learn_about(request, facts);
        if (auto lease = co_await take_turn(request, facts)) {
            co_return lease;
        }
    }
}

std::shared_ptr<PooledConnection> Route::needing_more(const proto::Target& caller,
                                                      const CallerFacts& facts) const {
    const auto open = connections();
    const auto found =
        std::ranges::find_if(open, [&](const auto& pooled) { return pooled->needs_more(caller, facts); });
    return found == open.end() ? nullptr : *found;
}

Task<> Route::learn_about(const AcquireRequest& request, CallerFacts& facts) {
    while (const auto pooled = needing_more(request.target, facts)) {
        co_await pooled->learn(request.target, *request.prompter, facts, known_hosts_);
        pooled->check_not_dismissed();
    }
}

Task<std::shared_ptr<Lease>> Route::take_turn(const AcquireRequest& request, const CallerFacts& facts) {
    const proto::Host& host = request.target.host;
    keep_maintained();
    Waiter waiter{request, facts};
    const Id id = scheduler_.caller_arrived(
        {.use = request.use,
         .sessions_needed = request.sessions_needed,
         .needs = needs_of(request.target) + facts.signature(),
         .effort = {host.connect_timeout, host.connection_attempts, host.family},
         .returning = request.returning,
         .avoids_silent = request.avoids_silent,
         .prefers_to_queue = request.target.prefers_to_queue,
         .could_prompt = !host.authentication.batch_mode && !request.prompter->brings_password()},
        Clock::now());
    waiters_[id] = &waiter;
    const AtExit leave([&] {
        waiters_.erase(id);
        scheduler().caller_left(id);
    });
    step();
    changed_.notify();
    while (!waiter.lease && !waiter.must_log_in && !waiter.failure && !needing_more(request.target, facts)) {
        co_await waiter.served.wait(request.reports_queue ? Clock::now() + queue_report_interval : never);
        if (request.reports_queue && scheduler_.waits_for_slot(id)) {
            request.prompter->tell(proto::Notice::Level::queued, "");
        }
    }
    if (waiter.failure) {
        throw proto::Failure(*waiter.failure);
    }
    if (!waiter.lease && needing_more(request.target, facts)) {
        co_return nullptr;
    }
    if (waiter.lease) {
        announce_reuse(request, *waiter.lease, address);
        waiter.lease->was_held = true;
    } else {
        const auto pooled = co_await log_in_as(request, facts.listed_keys, waiter.must_log_in);
        if (!pooled) {
            co_return nullptr;
        }
        const Fit own{.may_use = true, .may_forward = pooled->login.host_key_trusted};
        waiter.lease = lend(pooled->state().id, pooled->state().add_lease(request.use), request, own);
    }
    if (request.expires) {
        scheduler().term().expire_by(Clock::now() + *request.expires);
    }
    const bool is_new_caller = !request.returning && request.use != Use::transfer;
    waiter.lease->pooled().callers_served += is_new_caller ? 1 : 0;
    waiter.lease->activity().pid = request.pid;
    co_return waiter.lease;
}

Task<std::shared_ptr<Lease>> Route::borrow(AcquireRequest request, std::string control_path) {
    CallerFacts facts;
    co_await learn_about(request, facts);
    step();
    for (const auto& pooled : connections_for(control_path)) {
        ConnectionState& state = pooled->state();
        const bool has_room =
            request.use == Use::tunnel ||
            (!scheduler_.has_queue() && state.sessions() < state.session_limit(Clock::now()));
        if (const Fit fit = pooled->fit(request.target, facts, known_hosts_); fit.may_use && has_room) {
            co_return lend(state.id, state.add_lease(request.use), request, fit);
        }
    }
    co_return nullptr;
}

std::vector<std::shared_ptr<PooledConnection>> Route::connections_for(const std::string& control_path) const {
    auto open = connections();
    const auto is_masters = [&](const auto& pooled) { return pooled->masters.contains(control_path); };
    std::erase_if(open, [&](const auto& pooled) {
        return is_masters(pooled) ? pooled->state().expired : !pooled->state().in_service();
    });
    std::ranges::stable_partition(open, is_masters);
    return open;
}

Fit Route::fit_of(Waiter& waiter, Id connection) {
    if (!waiter.fits.contains(connection)) {
        waiter.fits[connection] =
            connections_.at(connection)->fit(waiter.request.target, waiter.facts, known_hosts_);
    }
    return waiter.fits[connection];
}

std::shared_ptr<Lease> Route::lend(Id connection, Id lease, const AcquireRequest& request, Fit fit) {
    const auto& pooled = connections_.at(connection);
    try {
        if (fit.host_key_is_new) {
            pooled->record_host_key(request.target.host, known_hosts_);
        }
    } catch (const proto::Failure& failure) {
        request.prompter->debug("Cannot add the host to known_hosts: ", failure.what());
    }
    pooled->connection().limit_key_use(request.target.host.rekey_limit);
    auto lent = std::make_shared<Lease>(changed_.waker(), pooled, lease, request.target.host.keepalive,
                                        fit.may_forward);
    lent->activity().subject = subject_for(request.target, request.prompter->origin());
    forgetting.note_use(request.prompter->origin().run);
    if (request.target.host.algorithms.compression && !names.settings().compression) {
        lent->ask_for_compression();
    }
    return lent;
}

Task<std::shared_ptr<PooledConnection>>
Route::log_in_as(const AcquireRequest& request, std::string listed_keys, std::optional<action::LogIn> order) {
    const std::optional<Id> caller = order ? std::optional(order->caller) : std::nullopt;
    const auto prompter = std::make_shared<WatchedPrompter>(request.prompter, !order || order->may_prompt);
    const LoginRequest details{.target = request.target,
                               .settings = names.settings(),
                               .prompter = prompter,
                               .trusted_key = request.trusted_key,
                               .listed_keys = std::move(listed_keys),
                               .on_reaching = [this, caller](bool reaching) {
                                   scheduler().login_of(caller).set_reaching(reaching, Clock::now());
                               }};
    running_logins_[caller] = {prompter, details.jump_prompter};
    const AtExit over([&] { running_logins_.erase(caller); });
    try {
        LoginResult result = co_await log_in_unless_cancelled(details, caller);
        const bool is_first = scheduler_.term().began == never;
        const bool is_more_of_same = extends_earlier_login(request.target);
        // A login that is about to be forgotten must not become the model for one that was held before.
        if (is_first || forgetting.debt.has_whole_login || !prompter->origin().run.forgets) {
            login.note_success(request.target, result);
        }
        const auto pooled = adopt(std::move(result), request.target, caller);
        forgetting.note_login(prompter->origin().run,
                              {is_first, login.holds_brought_secrets(),
                               is_more_of_same ? std::nullopt : std::optional(pooled->state().id)});
        co_return pooled;
    } catch (const proto::Failure& failure) {
        const bool comes_again = prompter->withheld_question() && !scheduler_.login_of(caller).cancelled;
        // A ProxyCommand runs in its caller's environment, so its failure says nothing about the next caller.
        const bool is_callers_own = comes_again || !request.target.environment.empty();
        last_login_failure_ = failure;
        scheduler().login_failed(caller, is_callers_own ? Cause::other : failure.cause(), Clock::now());
        if (!comes_again) {
            throw;
        }
    } catch (...) {
        scheduler().login_failed(caller, Cause::other, Clock::now());
        throw;
    }
    co_return nullptr;
}

std::shared_ptr<PooledConnection> Route::adopt(LoginResult result, const proto::Target& target,
                                               std::optional<Id> caller) {
    result.connection->on_change(changed_.waker());
    log::info("logged in to ", target.describe(), " by ", result.credentials.methods);
    retire_orphans();
    for (const auto& older : connections()) {
        if (older->connection().silent() && older->newer_login <= older->connection().last_heard()) {
            older->newer_login = Clock::now();
        }
    }
    const Time began = scheduler_.login_of(caller).since;
    const ServerKind kind = kind_of_server(result.connection->negotiated().server_version);
    const auto state =
        scheduler().login_succeeded(caller, kind, !result.credentials.needs_person, Clock::now());
    auto pooled = std::make_shared<PooledConnection>(state, std::move(result), target);
    pooled->login_began = began;
    connections_[state->id] = pooled;
    for (Waiter* waiter : std::views::values(waiters_)) {
        if (pooled->needs_more(waiter->request.target, waiter->facts)) {
            waiter->served.notify();
        }
    }
    return pooled;
}

/// As after a reset, or when its sessions are all taken.
bool Route::extends_earlier_login(const proto::Target& target) {
    const auto& earlier = login.repeatable();
    return scheduler_.term().hold && earlier &&
           earlier->target.host.identity.is_same_as(target.host.identity);
}

/// A connection serves only callers that forward the same agent, so one whose agent has gone is of no use.
void Route::retire_orphans() {
    for (const auto& pooled : connections()) {
        const std::string& agent = pooled->origin.host.forwarded_agent;
        if (!agent.empty() && pooled->rebuildable() && ::access(agent.c_str(), F_OK) != 0) {
            pooled->state().lifetime.retire();
        }
    }
}

Task<LoginResult> Route::log_in_unless_cancelled(const LoginRequest& request, std::optional<Id> caller) {
    const auto cancelled = [&] { return scheduler_.login_of(caller).cancelled; };
    std::optional<LoginResult> result;
    try {
        if (!cancelled()) {
            const audit::Subject subject = subject_for(request.target, request.prompter->origin());
            result.emplace(co_await login.log_in(request, subject, running_logins_.at(caller).job));
        }
    } catch (...) {
        if (!cancelled()) {
            throw;
        }
    }
    if (cancelled()) {
        proto::fail("login to ", address.text(), " ended: ", closed_because_);
    }
    co_return std::move(*result);
}

Task<> Route::grow(std::shared_ptr<Route> self, AcquireRequest request, std::string listed_keys) {
    try {
        co_await self->log_in_as(request, std::move(listed_keys), std::nullopt);
    } catch (const proto::Failure& failure) {
        log::info("no further connection to ", self->address.text(), ", so callers queue: ", failure.what());
    }
}

Scheduler& Route::scheduler() {
    changed_.notify();
    return scheduler_;
}

Scheduler::Plan Route::step() {
    for (const auto& pooled : std::views::values(connections_)) {
        pooled->observe();
    }
    for (const auto& [caller, running] : running_logins_) {
        Scheduler::Login& known = scheduler_.login_of(caller);
        known.prompted_until(running.jump_prompter->last_busy());
        known.asking_since = running.prompter->asking_since();
    }
    Scheduler::Surroundings around{names.settings(), login.holds_secrets(), [this](Id caller, Id connection) {
                                       return fit_of(*waiters_.at(caller), connection).may_use;
                                   }};
    if (!shared) {
        around.settings.idle_timeout = 0s;
    }
    Scheduler::Plan plan = scheduler_.step(around, Clock::now());
    for (const Action& action : plan.actions) {
        std::visit([this](const auto& one) { perform(one); }, action);
    }
    std::erase_if(connections_, [this](const auto& entry) {
        const bool dropped = entry.second->state().health.closed;
        if (dropped) {
            log::info("connection to ", address.text(), " closed: ", entry.second->connection().why_closed());
            entry.second->on_closed();
        }
        return dropped;
    });
    return plan;
}

void Route::perform(const action::Lend& loan) {
    Waiter& waiter = *waiters_.at(loan.caller);
    waiter.lease = lend(loan.connection, loan.lease, waiter.request, fit_of(waiter, loan.connection));
    waiter.served.notify();
}

void Route::perform(const action::LogIn& log_in) {
    Waiter& waiter = *waiters_.at(log_in.caller);
    waiter.must_log_in = log_in;
    waiter.served.notify();
}

void Route::perform(const action::Grow& grow) {
    const PooledConnection& model = *connections_.at(grow.model);
    const Waiter& waiter = *waiters_.at(grow.caller);
    AcquireRequest like{.target = model.origin,
                        .prompter = std::make_shared<NoPrompter>(waiter.request.prompter),
                        .trusted_key = model.login.trusted_key()};
    // The waiter's client does what needs a client, so those settings must be the waiter's own.
    const auto take_over = [](proto::Host& host, const proto::Host& own) {
        host.authentication.kerberos = own.authentication.kerberos;
        host.trust.command = own.trust.command;
        if (own.identity.is_same_as(host.identity)) {
            host.identity = own.identity; // the opener's paths may be gone
        }
    };
    take_over(like.target.host, waiter.request.target.host);
    for (std::size_t index = 0; index < like.target.jumps.size(); ++index) {
        take_over(like.target.jumps[index], waiter.request.target.jumps.at(index));
    }
    Job(executor(), Route::grow(shared_from_this(), like, waiter.facts.listed_keys)).detach();
}

void Route::perform(const action::CancelLogin& cancel) {
    if (const auto running = running_logins_.find(cancel.caller); running != running_logins_.end()) {
        running->second.job.cancel();
    }
}

void Route::perform(const action::Fail& fail) {
    using Why = action::Fail::Why;
    Waiter& waiter = *waiters_.at(fail.caller);
    switch (fail.why) {
    case Why::timed_out:
        waiter.failure.emplace(Cause::unreachable, cat("connect to host ", address.host, " port ",
                                                       address.port, ": Connection timed out"));
        break;
    case Why::no_slot:
        waiter.failure.emplace(Cause::no_slot, cat("no session is free on ", address.text(),
                                                   ": raise its MaxSessions, or max_connections"));
        break;
    case Why::login_failed: waiter.failure = last_login_failure_; break;
    case Why::route_closed:
        waiter.failure.emplace(Cause::other,
                               cat("the wait for ", address.text(), " ended: ", closed_because_));
        break;
    }
    waiter.served.notify();
}

void Route::perform(const action::Close& close) {
    using Why = action::Close::Why;
    Connection& connection = connections_.at(close.connection)->connection();
    switch (close.why) {
    case Why::idle: connection.close("idle"); break;
    case Why::retired: connection.close("retired"); break;
    case Why::evicted:
        connection.close("idle, and the daemon is short of descriptors; raise ulimit -Hn");
        break;
    case Why::route_closed:
        connections_.at(close.connection)->dismissed = true;
        connection.close(closed_because_);
        break;
    }
}

void Route::perform(const action::ForgetSecrets& /*forget*/) {
    login.forget_secrets();
}

void Route::perform(const action::Expire& /*expire*/) {
    log::info("the login to ", text(), " has expired");
    closed_because_ = "it expired";
    login.withdraw_passphrases();
}

void Route::perform(const action::Reclaim& reclaim) {
    auto& users = connections_.at(reclaim.connection)->users;
    std::ranges::find(users, reclaim.lease, &ConnectionUser::lease)->on_reclaim();
}

bool Route::close(const std::string& reason) {
    const bool held_any = !scheduler_.logins().empty() || login.holds_secrets() || !connections().empty();
    closed_because_ = reason;
    scheduler().close_all();
    step();
    return held_any;
}

void Route::keep_maintained() {
    if (!std::exchange(maintained_, true)) {
        Job(executor(), maintain(shared_from_this())).detach();
    }
}

/// What happens between callers: the scheduler's timers, keepalives and spare sessions.
Task<> Route::maintain(std::shared_ptr<Route> self) {
    for (Time next_run_check = Clock::now();;) {
        if (self->forgetting.is_pending() && Clock::now() >= next_run_check) {
            self->forgetting.end_what_is_due(*self);
            next_run_check = Clock::now() + run_check_interval;
        }
        const Scheduler::Plan plan = self->step();
        Time next = std::min({plan.review, Clock::now() + longest_wait,
                              self->forgetting.is_pending() ? next_run_check : never});
        for (const auto& pooled : self->connections()) {
            if (self->scheduler_.has_queue()) {
                pooled->check_life(Clock::now());
            }
            next = std::min(next, pooled->keep_alive());
            if (self->shared && !self->scheduler_.has_queue()) {
                next = std::min(next, pooled->refill_spares(self->changed_.waker()));
            }
        }
        if (plan.holds_nothing) {
            // The server's memory of rejected passwords lasts only while it has a route.
            next = self->server_->rejections.last_expiry();
            if (Clock::now() >= next) {
                break;
            }
        }
        const bool one_has_closed = self->connections().size() < self->connections_.size();
        if (!one_has_closed) {
            co_await self->changed_.wait(next);
        }
    }
    self->maintained_ = false;
}

std::vector<std::shared_ptr<PooledConnection>> Route::connections() const {
    std::vector<std::shared_ptr<PooledConnection>> open;
    std::ranges::copy_if(std::views::values(connections_), std::back_inserter(open),
                         [](const auto& pooled) { return !pooled->connection().closed(); });
    return open;
}

} // namespace broker
