#include "broker/pool/policy.hpp"

#include "tests/unit/support.hpp"

using namespace broker;
using Action = Decision::Action;

namespace {

constexpr Candidate roomy{.fits = true, .sessions = 9, .limit = 10};
constexpr Candidate full{.fits = true, .sessions = 10, .limit = 10};
constexpr Candidate full_by_code{.fits = true, .rebuildable = false, .sessions = 10, .limit = 10};

} // namespace

TEST_CASE("the first caller logs in, and those who arrive meanwhile wait") {
    CHECK(decide({}, Use::command).action == Action::log_in);
    CHECK(decide({.logging_in = true}, Use::command).action == Action::wait);
}

TEST_CASE("a caller gets the first connection that fits and has a slot") {
    CHECK(decide({{Candidate{}, full, roomy, roomy}}, Use::command) == Decision{Action::use, 2});
    CHECK(decide({{Candidate{}}}, Use::command).action == Action::log_in);
}

TEST_CASE("a tunnel needs no slot") {
    CHECK(decide({{Candidate{}, full}}, Use::tunnel) == Decision{Action::use, 1});
}

TEST_CASE("a full route grows from a connection that needs no person") {
    RouteState route{{full_by_code, full}};
    CHECK(decide(route, Use::command) == Decision{Action::grow, 1});
    SUBCASE("but one login at a time") {
        route.logging_in = true;
    }
    SUBCASE("but not past max_connections") {
        route.max_connections = 2;
    }
    SUBCASE("but not while growth is barred") {
        route.may_grow = false;
    }
    SUBCASE("but never by asking for a code") {
        route.connections.pop_back();
    }
    CHECK(decide(route, Use::command).action == Action::wait);
}

TEST_CASE("at max_connections, a caller whom nothing fits") {
    const auto decision = [](Candidate other) { return decide({{other}, 1}, Use::command); };
    SUBCASE("replaces an idle connection") {
        CHECK(decision({.idle = true}) == Decision{Action::replace, 0});
    }
    SUBCASE("waits for a busy one") {
        CHECK(decision({}).action == Action::wait);
    }
    SUBCASE("spares one that only a person could rebuild") {
        CHECK(decision({.rebuildable = false, .idle = true}).action == Action::log_in);
    }
    SUBCASE("ignores one that does not count") {
        CHECK(decision({.counts = false}).action == Action::log_in);
    }
}

TEST_CASE("carriers leave slots for their transfers") {
    RouteState route{{{.fits = true, .rebuildable = false, .limit = 10}}};
    route.delegating = 1;
    CHECK(decide(route, Use::delegating).action == Action::wait);
    route.knows_session_limit = true;
    route.delegating = 2;
    CHECK(decide(route, Use::delegating).action == Action::use);
    route.delegating = 3;
    CHECK(decide(route, Use::delegating).action == Action::wait);
    CHECK(decide(route, Use::transfer).action == Action::use);
    route.connections[0].rebuildable = true;
    CHECK(decide(route, Use::delegating).action == Action::use);
}

TEST_CASE("a transfer never waits for the commands that wait for it") {
    RouteState route{.connections = {full_by_code}, .delegating = 1};
    CHECK(decide(route, Use::transfer).action == Action::refuse);
    CHECK(decide(route, Use::delegating).action == Action::wait);
    route.transient = 1;
    CHECK(decide(route, Use::transfer).action == Action::wait);
}

TEST_CASE("a refusal sets the session limit to the most that was allowed, for a while") {
    SessionLimit limit;
    CHECK(limit.value(start) == unlimited);
    limit.refused(7, 10, 1, start);
    CHECK(limit.value(start + SessionLimit::memory - 1s) == 10);
    CHECK(limit.value(start + SessionLimit::memory) == unlimited);
}

TEST_CASE("refusals in a row lower the session limit to what is open, but not to nothing") {
    SessionLimit limit;
    limit.refused(7, 10, SessionLimit::timeout, start);
    CHECK(limit.value(start) == 7);
    limit.refused(6, 10, 1, start);
    CHECK(limit.value(start) == 7);
    limit.refused(0, 10, SessionLimit::timeout, start);
    CHECK(limit.value(start) == 1);
}

TEST_CASE("a connection closes after the idle timeout, unless it is busy") {
    const Lifetime idle{start, start + 5min};
    CHECK(decide_expiry(idle, 1h, {}, start + 1h).action == ExpiryDecision::Action::keep);
    CHECK(decide_expiry(idle, 1h, {}, start + 1h).review == start + 65min);
    CHECK(decide_expiry(idle, 1h, {}, start + 65min).action == ExpiryDecision::Action::close);
    CHECK(decide_expiry({start, start, true}, 1h, {}, start + 9h).action == ExpiryDecision::Action::keep);
}

TEST_CASE("an old or retired connection finishes its commands first") {
    CHECK(decide_expiry({start, start, true}, 1h, 10min, start).review == start + 10min);
    CHECK(decide_expiry({start, start}, 1h, 10min, start).review == start + 10min);
    CHECK(decide_expiry({start, start, true}, 1h, 10min, start + 10min).action ==
          ExpiryDecision::Action::retire);
    CHECK(decide_expiry({start, start}, 1h, 10min, start + 10min).action == ExpiryDecision::Action::close);
    CHECK(decide_expiry({start, start, true, true}, 1h, {}, start).action == ExpiryDecision::Action::retire);
    CHECK(decide_expiry({start, start, false, true}, 1h, {}, start).action == ExpiryDecision::Action::close);
}
