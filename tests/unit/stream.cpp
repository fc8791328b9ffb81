#include "broker/async/stream.hpp"

#include "tests/unit/loop.hpp"

using namespace broker;

namespace {

Task<> send_past_a_slow_reader(Loop& loop) {
    constexpr std::size_t total = 4 << 20;
    auto ends = proto::os::socket_pair();
    Stream writer(loop.here, std::move(ends.first));
    Stream reader(loop.here, std::move(ends.second), 1000);
    Condition changed;
    reader.on_change(changed.waker());
    writer.write(std::string(total, 'x'));
    writer.end_output();
    co_await changed.wait();
    co_await Loop::settle();
    CHECK((reader.input().size() < total / 4 && writer.backlog() > total / 2));
    std::size_t received = 0;
    while (!reader.ended()) {
        received += reader.input().size();
        reader.consume(reader.input().size());
        co_await changed.wait();
    }
    CHECK((received == total && !reader.hung_up()));

    writer.on_change(changed.waker());
    reader.write("back");
    reader.flush();
    reader.close();
    while (!writer.ended()) {
        co_await changed.wait();
    }
    CHECK((writer.input() == "back" && writer.hung_up()));
    writer.write("lost");
    CHECK(writer.backlog() == 0);
}

} // namespace

TEST_CASE_FIXTURE(Loop,
                  "a stream pauses at its limit, loses nothing, and tells a half-close from a hang-up") {
    run(send_past_a_slow_reader(*this));
}
