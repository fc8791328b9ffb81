#include "broker/forward/socks.hpp"

#include "tests/unit/support.hpp"

using broker::SocksOpening;

namespace {

SocksOpening greeted() {
    SocksOpening opening;
    REQUIRE(opening.feed("\5\2\2\0"sv).reply == "\5\0"sv);
    return opening;
}

} // namespace

TEST_CASE("each kind of SOCKS request gives its destination once whole, and leaves the data after it") {
    for (auto [opening, request, destination] :
         {std::tuple(SocksOpening(), "\4\1\1\xbb\xc0\0\2\7me\0"s, "192.0.2.7 port 443"sv),
          std::tuple(SocksOpening(), "\4\1\0P\0\0\0\1\0db\0"s, "db port 80"sv),
          std::tuple(greeted(), "\5\1\0\1\xc0\0\2\7\0P"s, "192.0.2.7 port 80"sv),
          std::tuple(greeted(), "\5\1\0\3\2db\0P"s, "db port 80"sv),
          std::tuple(greeted(), cat("\5\1\0\4"sv, std::string(15, '\0'), "\1\0P"sv), "::1 port 80"sv)}) {
        for (std::size_t size = 0; size < request.size(); ++size) {
            CHECK(opening.feed(request.substr(0, size)).consumed == 0);
        }
        const auto step = opening.feed(request + "GET /");
        CHECK(step.consumed == request.size());
        CHECK(step.destination.value().text() == destination);
    }
}

TEST_CASE("the SOCKS verdict is in the client's version") {
    CHECK(proto::hex(SocksOpening().verdict(true)) == "005a000000000000");
    CHECK(proto::hex(SocksOpening().verdict(false)) == "005b000000000000");
    CHECK(proto::hex(greeted().verdict(true)) == "05000001000000000000");
    CHECK(proto::hex(greeted().verdict(false)) == "05050001000000000000");
}

TEST_CASE("anything but a SOCKS CONNECT without authentication is refused") {
    CHECK_FAILS(SocksOpening().feed("GET / HTTP/1.1"), "not a SOCKS request");
    CHECK_FAILS(SocksOpening().feed("\5\1\2"), "without authentication");
    CHECK_FAILS(greeted().feed("\5\2"), "only CONNECT");
    CHECK_FAILS(greeted().feed("\5\1\0\7"sv), "unknown address type");
    CHECK_FAILS(SocksOpening().feed("\4\1" + std::string(2000, 'x')), "ends too early");
}
