#include "broker/pool/scheduler.hpp"

#include "tests/unit/support.hpp"

#include <random>
#include <set>

using namespace broker;

namespace {

/// A scheduler with a fake clock.
struct Scheduled {
    /// Takes a step, and gives its actions of one kind.
    template <class Kind>
    std::vector<Kind> step() {
        plan = scheduler.step(around, now);
        return planned<Kind>();
    }

    template <class Kind>
    [[nodiscard]] std::vector<Kind> planned() const {
        std::vector<Kind> found;
        for (const Action& action : plan.actions) {
            if (const auto* one = std::get_if<Kind>(&action)) {
                found.push_back(*one);
            }
        }
        return found;
    }

    Id arrive(WaitingCaller caller = {}) { return scheduler.caller_arrived(caller, now); }

    [[nodiscard]] std::optional<Id> newest_login() const { return scheduler.logins().back().caller; }

    Id finish_login(ServerKind kind, bool rebuildable) {
        const auto state = scheduler.login_succeeded(newest_login(), kind, rebuildable, now);
        states[state->id] = state;
        return state->id;
    }

    Id connect(bool rebuildable = true, ServerKind kind = ServerKind::many_sessions) {
        const Id caller = arrive();
        REQUIRE(step<action::LogIn>().size() == 1);
        const Id connection = finish_login(kind, rebuildable);
        scheduler.caller_left(caller);
        return connection;
    }

    action::Lend lease() {
        const Id caller = arrive();
        const action::Lend grant = step<action::Lend>().at(0);
        scheduler.caller_left(caller);
        return grant;
    }

    void release(const action::Lend& grant) {
        states[grant.connection]->abandon_lease(grant.lease, now);
        states[grant.connection]->leases.erase(grant.lease);
    }

    /// The server has refused a session, with this many open.
    bool refuse(Id connection, SessionCounts counts) {
        return refuse(connection, states[connection]->add_lease(Use::command), counts);
    }

    bool refuse(Id connection, Id lease, SessionCounts counts) {
        states[connection]->observe({.counts = counts});
        const bool may_retry = states[connection]->session_refused(lease, now);
        states[connection]->leases.erase(lease);
        return may_retry;
    }

    [[nodiscard]] std::size_t limit(Id connection) const { return states.at(connection)->session_limit(now); }

    Scheduler scheduler;
    std::map<Id, std::shared_ptr<ConnectionState>> states;
    Scheduler::Surroundings around{.fits = [](Id, Id) { return true; }};
    Scheduler::Plan plan;
    Time now = start;
};

} // namespace

TEST_CASE_FIXTURE(Scheduled,
                  "a caller who prefers to queue causes a login only once the queue stands still") {
    const Id connection = connect();
    lease();
    refuse(connection, {.open = 1, .peak = 1});
    SUBCASE("for ten seconds") {
        arrive({.prefers_to_queue = true});
        now += 9s;
    }
    SUBCASE("or for a minute, with a copy to carry") {
        arrive({.use = Use::delegating, .prefers_to_queue = true});
        now += 59s;
    }
    CHECK(step<action::Grow>().empty());
    now += 1s;
    CHECK(step<action::Grow>().size() == 1);
}

TEST_CASE_FIXTURE(Scheduled, "callers who arrive together share one login, in order") {
    const std::array callers{arrive(), arrive(), arrive()};
    CHECK(step<action::LogIn>().at(0).caller == callers[0]);
    CHECK(scheduler.queued().at(1).waits_for_login);
    SUBCASE("once it succeeds") {
        scheduler.login_succeeded(newest_login(), ServerKind::many_sessions, true, now);
        const auto grants = step<action::Lend>();
        CHECK((grants.size() == 2 && grants[0].caller == callers[1]));
    }
    SUBCASE("and the next takes over if its caller leaves") {
        scheduler.caller_left(callers[0]);
        CHECK(step<action::LogIn>().at(0).caller == callers[1]);
    }
    SUBCASE("or is denied") {
        scheduler.login_failed(newest_login(), proto::Cause::denied, now);
        CHECK(step<action::LogIn>().at(0).caller == callers[1]);
    }
}

TEST_CASE_FIXTURE(Scheduled, "a login that stands at a prompt holds up only those who need a person too") {
    const Id first = arrive();
    step<action::LogIn>();
    scheduler.login_of(first).asking_since = now;
    const Id second = arrive();
    CHECK(step<action::LogIn>().empty());
    now += 1s;
    CHECK_FALSE(step<action::LogIn>().at(0).may_prompt);
    scheduler.login_failed(second, proto::Cause::other, now);
    arrive();
    const Id in_batch = arrive({.could_prompt = false});
    CHECK(step<action::LogIn>().at(0).caller == in_batch);
    scheduler.login_failed(in_batch, proto::Cause::denied, now);
    now += 29s;
    CHECK(step<action::LogIn>().empty());
    now += 1s;
    CHECK(step<action::LogIn>().at(0).may_prompt);
}

TEST_CASE_FIXTURE(Scheduled, "a host that is down fails the queue, but for those who would try harder") {
    arrive();
    const Id alike = arrive();
    const Id patient = arrive({.needs = "more time", .effort = {.timeout = 5min}});
    step<action::LogIn>();
    scheduler.login_failed(newest_login(), proto::Cause::unreachable, now);
    CHECK(step<action::Fail>().at(0).caller == alike);
    CHECK(planned<action::LogIn>().at(0).caller == patient);
}

TEST_CASE_FIXTURE(Scheduled, "ConnectTimeout counts the wait for the server, and not for a prompt") {
    arrive();
    arrive({.needs = "haste", .effort = {.timeout = 5s}});
    step<action::LogIn>();
    now += 1h;
    CHECK(step<action::Fail>().empty());
    scheduler.login_of(newest_login()).set_reaching(true, now);
    now += 4500ms;
    CHECK((step<action::Fail>().empty() && plan.review == now + 500ms));
    now = plan.review;
    CHECK(step<action::Fail>().at(0).why == action::Fail::Why::timed_out);
}

TEST_CASE_FIXTURE(Scheduled, "a refusal teaches the limit for a while, and the route grows") {
    const Id connection = connect();
    lease();
    lease();
    CHECK(refuse(connection, {.open = 1, .peak = 2}));
    CHECK(limit(connection) == 2);
    arrive();
    CHECK(step<action::Grow>().at(0).model == connection);
    scheduler.login_failed(newest_login(), proto::Cause::denied, now);
    CHECK(step<action::Grow>().empty());
    now += 30s;
    CHECK(step<action::Grow>().size() == 1);
    now += SessionLimits::memory;
    CHECK(step<action::Lend>().size() == 1);
}

TEST_CASE_FIXTURE(Scheduled,
                  "refusals in a row lower the limit to what is open, or show that there is none") {
    const Id connection = connect();
    for (std::size_t count = 1; count < SessionLimits::decisive_refusals; ++count) {
        CHECK((refuse(connection, {.open = 7, .peak = 10}) && limit(connection) == 10));
    }
    CHECK((refuse(connection, {.open = 7, .peak = 10}) && limit(connection) == 7));
    CHECK_FALSE(refuse(connection, {}));
}

TEST_CASE_FIXTURE(Scheduled, "callers that were sent together and refused together do not lower the limit") {
    // As when sshd reads some closes and as many opens at once: it frees the closed sessions only afterwards.
    for (const std::size_t together : {5, 10}) {
        scheduler = {};
        const Id connection = connect();
        std::vector<Id> leases(together);
        std::ranges::generate(leases, [&] { return lease().lease; });
        for (const Id refused : leases) {
            CHECK(refuse(connection, refused, {.open = 10 - together, .peak = 10}));
        }
        CHECK(limit(connection) == 10);
    }
}

TEST_CASE_FIXTURE(Scheduled, "a server that hangs up after one session gets a connection for each") {
    const Id first = connect(true, ServerKind::unknown);
    CHECK(limit(first) == 1);
    release(lease());
    states[first]->observe({.closed = true, .counts = {.closed = 1}});
    connect(true, ServerKind::unknown);
    release(lease());
    CHECK(step<action::Close>().at(0).why == action::Close::Why::retired);
}

TEST_CASE_FIXTURE(Scheduled, "an idle connection closes, and the secrets go with the last") {
    around.holds_secrets = true;
    const Id connection = connect();
    const auto grant = lease();
    now += 9h;
    CHECK(step<action::Close>().empty());
    release(grant);
    SUBCASE("at the idle timeout") {
        CHECK((step<action::Close>().empty() && plan.review == now + 1h));
        now = plan.review;
        CHECK(step<action::Close>().at(0).why == action::Close::Why::idle);
    }
    SUBCASE("which a lost connection does not shorten") {
        scheduler.term().hold = 12h;
        states[connection]->observe({.closed = true});
        CHECK((step<action::ForgetSecrets>().empty() && plan.review == now + 12h));
        now = plan.review;
        step<action::Close>();
    }
    CHECK((planned<action::ForgetSecrets>().size() == 1 && plan.holds_nothing));
}

TEST_CASE_FIXTURE(Scheduled, "an old connection takes no new caller, and closes after its last") {
    around.settings.max_age = 10min;
    connect();
    const auto grant = lease();
    CHECK(plan.review == now + 10min);
    now += 10min;
    arrive();
    CHECK((step<action::LogIn>().size() == 1 && planned<action::Close>().empty()));
    release(grant);
    CHECK(step<action::Close>().at(0).why == action::Close::Why::retired);
}

TEST_CASE_FIXTURE(Scheduled,
                  "what only a person could rebuild is neither retired, evicted nor lightly avoided") {
    const Id connection = connect(false);
    CHECK(scheduler.retire_all() == 1);
    scheduler.evict(never);
    CHECK(step<action::Close>().empty());
    states[connection]->observe({.silent = true});
    CHECK(lease().connection == connection);
    arrive({.avoids_silent = true});
    CHECK(step<action::LogIn>().size() == 1);
}

TEST_CASE_FIXTURE(Scheduled, "logging out ends connections, the login and the queue") {
    connect();
    around.fits = [](Id, Id) { return false; };
    arrive();
    arrive();
    step<action::LogIn>();
    scheduler.close_all();
    CHECK(step<action::Close>().size() == 1);
    CHECK((planned<action::CancelLogin>().size() == 1 && planned<action::Fail>().size() == 1));
    CHECK(planned<action::ForgetSecrets>().size() == 1);
}

namespace {

/// Plays the route, the callers and the server at random, and checks every action.
class Simulation : Scheduled {
public:
    explicit Simulation(unsigned seed) : random_(seed) {
        around.settings = {.idle_timeout = 40s, .max_age = 2min, .max_connections = 1 + random_() % 3};
        around.fits = [this](Id caller, Id connection) {
            return identities_.at(caller) == identities_.at(connection);
        };
    }

    void run() {
        for (int turn = 0; turn < 400; ++turn) {
            disturb();
            perform();
        }
        // Once all goes well, nobody is left waiting, and in the end nothing is held.
        for (int turn = 0; turn < 2000 && !plan.holds_nothing; ++turn) {
            end_login(true);
            end_lease(0);
            now += 1s;
            perform();
        }
        CHECK((waiting_.empty() && plan.holds_nothing));
    }

private:
    void disturb() {
        switch (random_() % 16) {
        case 0: end_login(false); break;
        case 1:
        case 2:
        case 3: end_login(true); break;
        case 4:
        case 5:
        case 6: end_lease(random_()); break;
        case 7: now += std::chrono::seconds(random_() % 30); break;
        case 8: trouble_a_connection(); break;
        case 9: give_an_order(); break;
        case 10: leave_queue(); break;
        default: call();
        }
    }

    void call() {
        const auto identity = random_() % 2;
        const Id caller = arrive({.use = static_cast<Use>(random_() % 4), .needs = cat(identity)});
        identities_[caller] = identity;
        waiting_.insert(caller);
    }

    void leave_queue() {
        if (!waiting_.empty()) {
            scheduler.caller_left(waiting_.extract(waiting_.begin()).value());
        }
    }

    void end_login(bool well) {
        if (!scheduler.logins().empty() && well && !scheduler.logins().back().cancelled) {
            identities_[finish_login(ServerKind::many_sessions, random_() % 4 != 0)] = *logging_in_as_;
        } else if (!scheduler.logins().empty()) {
            scheduler.login_failed(
                newest_login(), random_() % 2 == 0 ? proto::Cause::denied : proto::Cause::unreachable, now);
        }
        logging_in_as_.reset();
    }

    void end_lease(std::size_t choice) {
        if (!leases_.empty()) {
            const auto chosen = leases_.begin() + static_cast<std::ptrdiff_t>(choice % leases_.size());
            release(*chosen);
            leases_.erase(chosen);
        }
    }

    void trouble_a_connection() {
        if (!states.empty() && !states.rbegin()->second->health.closed) {
            const Id connection = states.rbegin()->first;
            if (random_() % 2 == 0) {
                refuse(connection, {.open = 2, .peak = 3});
            } else {
                states[connection]->observe({.closed = true});
                gone_.insert(connection);
            }
        }
    }

    void give_an_order() {
        switch (random_() % 8) {
        case 0: scheduler.close_all(); break;
        case 1: scheduler.retire_all(); break;
        default: scheduler.evict(now - 10s);
        }
    }

    void perform() {
        for (const auto& grant : step<action::Lend>()) {
            const ConnectionState& connection = *states.at(grant.connection);
            REQUIRE(waiting_.erase(grant.caller) == 1);
            REQUIRE((around.fits(grant.caller, grant.connection) && connection.in_service() &&
                     !gone_.contains(grant.connection)));
            REQUIRE((!connection.leases.at(grant.lease).takes_slot() ||
                     connection.sessions() <= limit(grant.connection)));
            leases_.push_back(grant);
        }
        for (const auto& login : planned<action::LogIn>()) {
            REQUIRE((waiting_.erase(login.caller) == 1 && !logging_in_as_));
            logging_in_as_ = identities_.at(login.caller);
        }
        for (const auto& grow : planned<action::Grow>()) {
            REQUIRE((!logging_in_as_ && states.at(grow.model)->rebuildable));
            logging_in_as_ = identities_.at(grow.model);
        }
        for (const auto& fail : planned<action::Fail>()) {
            REQUIRE(waiting_.erase(fail.caller) == 1);
        }
        for (const auto& close : planned<action::Close>()) {
            const bool in_use = std::ranges::count(leases_, close.connection, &action::Lend::connection) > 0;
            REQUIRE((gone_.insert(close.connection).second &&
                     (!in_use || close.why == action::Close::Why::route_closed)));
        }
        REQUIRE((plan.review > now && scheduler.queued().size() == waiting_.size()));
    }

    std::mt19937 random_;
    std::map<Id, std::size_t> identities_;
    std::set<Id> waiting_;
    std::set<Id> gone_;
    std::vector<action::Lend> leases_;
    std::optional<std::size_t> logging_in_as_;
};

} // namespace

TEST_CASE(
    "whatever happens, each caller is answered once, by a connection that fits, and none in use is closed") {
    for (unsigned seed = 1; seed <= 100; ++seed) {
        CAPTURE(seed);
        Simulation(seed).run();
    }
}

TEST_CASE_FIXTURE(Scheduled, "a held session gives up its slot before another login is made") {
    const Id connection = connect();
    states[connection]->leases.at(lease().lease).enter(LeaseState::Phase::held, now);
    refuse(connection, {.open = 1, .peak = 1});
    arrive();
    CHECK(step<action::Reclaim>().size() == 1);
    CHECK(step<action::Grow>().empty());
    now += LeaseState::ordinary_close;
    CHECK(step<action::Grow>().size() == 1);
}

TEST_CASE_FIXTURE(Scheduled,
                  "extra sessions go before an older held one, and one for each caller that waits") {
    const Id connection = connect();
    const Id worker = lease().lease;
    for (int extras = 0; extras < 3; ++extras) {
        states[connection]->leases.at(lease().lease).mark_as_extra();
    }
    for (auto& [id, state] : states[connection]->leases) {
        state.enter(LeaseState::Phase::held, now);
    }
    refuse(connection, {.open = 4, .peak = 4});
    arrive({.prefers_to_queue = true});
    arrive();
    CHECK(step<action::Reclaim>().size() == 2);
    CHECK(step<action::Reclaim>().empty());
    CHECK(states[connection]->leases.at(worker).phase() == LeaseState::Phase::held);
}

TEST_CASE("a login expires on time, whether it is busy or the machine has slept through it") {
    Scheduled route;
    route.around.settings.expire_after = 30min;
    route.around.holds_secrets = true;
    const Id connection = route.connect(false);
    const action::Lend running = route.lease();
    CHECK(route.plan.review == start + 30min);

    route.now += 9h;
    route.arrive();
    CHECK(route.step<action::ForgetSecrets>().size() == 1);
    CHECK(route.planned<action::Lend>().empty());
    CHECK(route.planned<action::LogIn>().size() == 1);
    CHECK(route.planned<action::Close>().empty());
    route.release(running);
    CHECK(route.step<action::Close>().at(0).connection == connection);
    CHECK(route.planned<action::CancelLogin>().empty());
}

TEST_CASE("a login's end comes only nearer, and a second connection does not move it") {
    Scheduled route;
    route.around.settings.expire_after = 30min;
    route.around.holds_secrets = true;
    route.states.at(route.connect())->lifetime.retire();
    route.now += 10min;
    route.connect();
    route.scheduler.term().expire_by(start + 2h);
    CHECK(route.scheduler.term().expiry(30min) == start + 30min);
    route.scheduler.term().expire_by(start + 20min);
    route.scheduler.term().expire_by(start + 25min);
    CHECK(route.scheduler.term().expiry(30min) == start + 20min);
}

TEST_CASE("expiry cancels a login that may be using a remembered secret, and no other") {
    for (const bool holds_secrets : {true, false}) {
        Scheduled route;
        route.around.holds_secrets = holds_secrets;
        route.states.at(route.connect())->lifetime.retire();
        route.scheduler.term().expire_by(start + 1min);
        route.arrive();
        REQUIRE(route.step<action::LogIn>().size() == 1);
        route.now += 1min;
        CHECK(route.step<action::CancelLogin>().size() == (holds_secrets ? 1 : 0));
    }
}
