#include "broker/ssh/compression_policy.hpp"
#include "broker/ssh/liveness.hpp"
#include "broker/ssh/window.hpp"
#include "tests/unit/support.hpp"

using namespace broker;

namespace {

constexpr proto::Keepalive policy{15s, 3};
constexpr std::size_t initial = ReceiveWindow::initial_bytes;

/// Receives and consumes a whole window in the given time.
void lap(ReceiveWindow& window, Duration time) {
    const std::size_t half = window.size() / 2;
    REQUIRE(window.received(2 * half));
    window.consumed(half, start);
    window.consumed(half, start + time);
}

} // namespace

TEST_CASE("a silent server is probed each interval, and then given up") {
    Liveness liveness(start);
    Time now = start;
    std::vector<Duration> probes;
    for (auto advice = liveness.advise(policy, now);
         advice.action != Liveness::Action::give_up && now < start + 1h;
         advice = liveness.advise(policy, now)) {
        if (advice.action == Liveness::Action::probe) {
            liveness.probed(now);
            probes.push_back(now - start);
        }
        now = advice.next;
    }
    CHECK(probes == std::vector<Duration>{15s, 30s, 45s});
    CHECK(now == start + 60s);
}

TEST_CASE("any byte from the server answers the probes") {
    Liveness liveness(start);
    liveness.probed(start + 15s);
    liveness.heard(start + 59s);
    CHECK(liveness.advise(policy, start + 60s).action == Liveness::Action::wait);
    CHECK(liveness.advise(policy, start + 60s).next == start + 74s);
}

TEST_CASE("an eager caller's probes do not shorten a patient one's wait") {
    Liveness liveness(start);
    liveness.probed(start + 1s);
    CHECK(liveness.advise({1s, 1}, start + 2s).action == Liveness::Action::give_up);
    CHECK(liveness.advise(policy, start + 59s).action != Liveness::Action::give_up);
    CHECK(liveness.advise(policy, start + 60s).action == Liveness::Action::give_up);
}

TEST_CASE("a queue of data that moves counts as life, but acknowledged probes do not") {
    Liveness liveness(start);
    liveness.sending(90'000, 50'000, start + 15s);
    liveness.probed(start + 15s);
    auto expected = Liveness::Action::give_up;
    SUBCASE("moving") {
        liveness.sending(90'000, 20'000, start + 59s);
        expected = Liveness::Action::wait;
    }
    SUBCASE("stuck") {
        liveness.sending(90'100, 50'100, start + 59s);
    }
    SUBCASE("only probes") {
        liveness.sending(90'100, 60, start + 59s);
    }
    CHECK(liveness.advise(policy, start + 60s).action == expected);
}

TEST_CASE("probes go among slow data, and seldom among fast") {
    UploadProbes probes;
    CHECK_FALSE(probes.after(100, start));
    int count = 0;
    for (int packet = 0; packet < 10'000; ++packet) {
        count += probes.after(32 << 10, start) ? 1 : 0;
    }
    CHECK(count == 127);
    CHECK(probes.after(32 << 10, start + 1s));
}

TEST_CASE("a long sleep leads to a probe, not to giving up") {
    CHECK(Liveness(start).advise(policy, start + 9h).action == Liveness::Action::probe);
}

TEST_CASE("extreme keepalive settings neither overflow nor give up at once") {
    Liveness liveness(start);
    liveness.probed(start);
    CHECK(liveness.advise({0s, 3}, start + 9h).next == never);
    CHECK(liveness.advise({15s, 0}, start + 1s).action == Liveness::Action::wait);
    CHECK(liveness.advise({std::chrono::seconds(UINT32_MAX), UINT32_MAX}, start + 9h).action ==
          Liveness::Action::wait);
}

TEST_CASE("the window reopens only for what was consumed, in large steps") {
    WindowBudget budget;
    ReceiveWindow window(budget);
    CHECK(window.received(initial + initial / 10));
    CHECK(window.consumed(initial / 8 - 1, start) == 0);
    CHECK_FALSE(window.received(1));
    CHECK(window.consumed(1, start) == initial / 8);
    CHECK_FALSE(window.received(initial / 8 + 1));
    CHECK(window.received(initial / 8));
}

TEST_CASE("the window doubles, up to its cap, while it sets the pace") {
    WindowBudget budget{.best_round_trip = 50ms};
    ReceiveWindow window(budget);
    lap(window, 100ms);
    CHECK(window.size() == initial);
    lap(window, 60ms);
    CHECK(window.size() == 2 * initial);
    for (int laps = 0; laps < 9; ++laps) {
        lap(window, 60ms);
    }
    CHECK(window.size() == ReceiveWindow::max_bytes);
}

TEST_CASE("the window stays as it is on a near link") {
    WindowBudget budget{.best_round_trip = 1ms};
    ReceiveWindow window(budget);
    lap(window, 1ms);
    CHECK(window.size() == initial);
}

TEST_CASE("windows grow from one budget, and give their share back once") {
    WindowBudget budget{initial, 50ms};
    ReceiveWindow first(budget);
    ReceiveWindow second(budget);
    lap(first, 1ms);
    lap(second, 1ms);
    CHECK(second.size() == initial);
    first.close();
    first.close();
    CHECK(budget.spare_bytes == initial);
}

TEST_CASE("time spent asleep is no silence of the server's") {
    Liveness liveness(start);
    liveness.probed(start + 15s);
    CHECK(liveness.advise(policy, start + 61s).action == Liveness::Action::give_up);
    CHECK(liveness.advise(policy, start + 8h).action == Liveness::Action::start_over);
}

namespace {

/// Sends data that shrinks by `factor` over a link, and gives the share of it that was compressed.
double compressed_share(double link_bytes_per_second, std::uint64_t factor, Duration stall = 0s) {
    constexpr std::uint64_t message_bytes = 32 << 10;
    constexpr int messages = 1280;
    CompressionPolicy compression;
    std::uint64_t wire_bytes = 0;
    Time now = start;
    int compressed = 0;
    for (int number = 1; number <= messages; ++number) {
        const bool is_on = compression.wants_compression();
        const std::uint64_t size = is_on ? message_bytes / factor : message_bytes;
        wire_bytes += size;
        now += std::chrono::duration_cast<Duration>(
            std::chrono::duration<double>(static_cast<double>(size) / link_bytes_per_second));
        now += number % 10 == 0 ? stall : 0s;
        compression.observe(number * message_bytes, wire_bytes, is_on, now);
        compressed += is_on ? 1 : 0;
    }
    return static_cast<double>(compressed) / messages;
}

} // namespace

TEST_CASE("compression is for a slow link, unless it might hold back data that does not shrink") {
    CHECK(compressed_share(10e6, 8) > 0.98);
    CHECK(compressed_share(10e6, 1) > 0.98);
    CHECK(compressed_share(15e6, 1) < 0.2);
    CHECK(compressed_share(100e6, 8) == 0);
    CHECK(compressed_share(100e6, 8, 50ms) == 0);
}
