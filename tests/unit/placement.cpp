#include "broker/pool/placement.hpp"

#include "tests/unit/support.hpp"

using namespace broker;

namespace {

constexpr Candidate roomy{.fits = true, .sessions = 9, .limit = 10};
constexpr Candidate full{.fits = true, .sessions = 10, .limit = 10};
constexpr Candidate full_by_code{.fits = true, .rebuildable = false, .sessions = 10, .limit = 10};

} // namespace

TEST_CASE("the first caller logs in, and those who arrive meanwhile wait") {
    CHECK(decide({}, Use::command).action == Decision::Action::log_in);
    CHECK(decide({.logging_in = true}, Use::command).action == Decision::Action::wait);
}

TEST_CASE("a caller gets the first connection that fits and has a slot") {
    CHECK(decide({{Candidate{}, full, roomy, roomy}}, Use::command) == Decision{Decision::Action::use, 2});
    CHECK(decide({{Candidate{}}}, Use::command).action == Decision::Action::log_in);
}

TEST_CASE("nobody prefers to queue for a slot that will never come") {
    RouteState route{.connections = {full}, .prefers_to_queue = true};
    CHECK(decide(route, Use::transfer).action == Decision::Action::grow);
    route.transient = 1;
    CHECK(decide(route, Use::transfer).action == Decision::Action::wait);
}

TEST_CASE("a tunnel needs no slot") {
    CHECK(decide({{Candidate{}, full}}, Use::tunnel) == Decision{Decision::Action::use, 1});
}

TEST_CASE("a full route grows from a connection that needs no person") {
    RouteState route{{full_by_code, full}};
    CHECK(decide(route, Use::command) == Decision{Decision::Action::grow, 1});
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
    CHECK(decide(route, Use::command).action == Decision::Action::wait);
}

TEST_CASE("at max_connections, a caller whom nothing fits") {
    const auto decision = [](Candidate other) { return decide({{other}, 1}, Use::command); };
    SUBCASE("replaces an idle connection") {
        CHECK(decision({.idle = true}) == Decision{Decision::Action::replace, 0});
    }
    SUBCASE("waits for a busy one") {
        CHECK(decision({}).action == Decision::Action::wait);
    }
    SUBCASE("spares one that only a person could rebuild") {
        CHECK(decision({.rebuildable = false, .idle = true}).action == Decision::Action::log_in);
    }
    SUBCASE("ignores one that does not count") {
        CHECK(decision({.counts = false}).action == Decision::Action::log_in);
    }
}

TEST_CASE("delegating commands leave slots for their transfers") {
    RouteState route{{{.fits = true, .rebuildable = false, .limit = 10}}};
    route.sessions_needed = 3;
    route.delegating = 1;
    CHECK(decide(route, Use::delegating).action == Decision::Action::wait);
    route.knows_session_limit = true;
    route.delegating = 2;
    CHECK(decide(route, Use::delegating).action == Decision::Action::use);
    route.delegating = 3;
    CHECK(decide(route, Use::delegating).action == Decision::Action::wait);
    CHECK(decide(route, Use::transfer).action == Decision::Action::use);
    route.connections[0].rebuildable = true;
    CHECK(decide(route, Use::delegating).action == Decision::Action::use);
}

TEST_CASE("a transfer never waits for the commands that wait for it") {
    RouteState route{.connections = {full_by_code}, .delegating = 1};
    CHECK(decide(route, Use::transfer).action == Decision::Action::refuse);
    CHECK(decide(route, Use::delegating).action == Decision::Action::wait);
    route.transient = 1;
    CHECK(decide(route, Use::transfer).action == Decision::Action::wait);
}
