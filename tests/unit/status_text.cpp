#include "client/status/render.hpp"
#include "tests/unit/support.hpp"

using namespace client;
using proto::contains;

namespace {

proto::Status fleet(int hosts) {
    proto::Status status{.pid = 7, .release = "1.0"};
    for (int number = 0; number < hosts; ++number) {
        status.connections.push_back({.address = {"deploy", cat("host", number, ".example.org"), 22},
                                      .state = "ready",
                                      .auth = "password",
                                      .logins_saved = 2});
    }
    return status;
}

std::size_t width(const std::string& page) {
    return std::ranges::max(proto::split(page, "\n"), {}, &std::string::size).size();
}

} // namespace

TEST_CASE("500 hosts fit on a screen, with trouble first, then work, and the idle ones summed up") {
    auto status = fleet(500);
    status.connections[100].channels = {{"command", 9, "uptime"}};
    status.connections[400].state = "silent";
    const std::string page = render_text(status, {});
    CHECK(std::ranges::count(page, '\n') <= 24);
    CHECK(contains(page, "500 connections, reused 1000 times"));
    REQUIRE(contains(page, "host100."));
    CHECK(page.find("host400.") < page.find("host100."));
    CHECK(contains(page, "498 are ready and idle"));
    CHECK(contains(render_text(status, {.every_connection = true}), "host499."));
}

TEST_CASE("long text is folded to the width, and nothing is lost") {
    auto status = fleet(1);
    status.connections[0].channels = {
        {"command", 9, std::string(300, '#') + proto::join(Strings(90, "##"), " ")}};
    for (const std::size_t columns : {40, 80, 132}) {
        const std::string page = render_text(status, {columns});
        CHECK(width(page) == columns);
        CHECK(std::ranges::count(page, '#') == 480);
    }
}

TEST_CASE("a fold never splits a character") {
    auto status = fleet(0);
    status.failures = {{"db", 9, 1s, proto::join(Strings(100, "日"), "")}};
    const std::string page = render_text(status, {});
    CHECK(proto::printable(page, "\n") == page);
}

TEST_CASE("the only control sequences in status are its own colours") {
    auto status = fleet(1);
    status.failures = {{"db", 9, 1s, "\x1b[2J"}};
    CHECK_FALSE(contains(render_text(status, {}), "\x1b"));
    const std::string coloured = render_text(status, {.colour = true});
    CHECK(contains(coloured, "\x1b[32m"));
    CHECK(contains(coloured, R"(\033[2J)"));
}
