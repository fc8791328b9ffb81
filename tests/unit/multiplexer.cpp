#include "broker/ssh/multiplexer.hpp"

#include "tests/unit/support.hpp"

using namespace broker;
using State = Channel::State;

namespace {

struct FakeWire : Wire {
    void send(std::string_view head, std::string_view body) override {
        sent.push_back(cat(head, body));
        backlog += body.size();
    }
    [[nodiscard]] bool congested() const override { return backlog >= capacity; }

    Strings sent;
    std::size_t backlog = 0;
    std::size_t capacity = SIZE_MAX;
};

/// The server's number for our channel `id` is `id + 100`.
struct Server {
    void says(const proto::Writer& message) { multiplexer.receive(message.bytes()); }
    void confirms(std::uint32_t id, std::uint32_t window = 1 << 30, std::uint32_t packet = 1 << 15) {
        says(begin(Message::channel_open_confirmation).u32(id).u32(id + 100).u32(window).u32(packet));
    }
    Strings heard() { return std::exchange(wire.sent, {}); }

    ChannelHandle session(std::uint32_t window = 1 << 30, std::uint32_t packet = 1 << 15) {
        auto channel = multiplexer.open("session");
        proto::Reader open(wire.sent.back());
        open.u8();
        open.string();
        confirms(open.u32(), window, packet);
        heard();
        return channel;
    }

    int woken = 0; // here, as the multiplexer's end wakes its channels
    FakeWire wire;
    Multiplexer multiplexer{wire};
};

std::string data(std::string_view bytes) {
    return begin(Message::channel_data).u32(100).string(bytes).bytes();
}

const std::string close_message = begin(Message::channel_close).u32(100).bytes();

} // namespace

TEST_CASE_FIXTURE(Server, "many opens are in flight at once, and are answered in any order") {
    std::vector<ChannelHandle> channels(100);
    std::ranges::generate(channels, [&] { return multiplexer.open("session"); });
    CHECK(heard().size() == 100);
    says(begin(Message::channel_open_failure).u32(1).u32(2).string("no\x1b"));
    for (std::uint32_t id = 99; id > 1; --id) {
        confirms(id);
    }
    CHECK(channels[0]->state() == State::opening);
    CHECK(channels[1]->state() == State::refused);
    CHECK(channels[1]->error() == R"(connect failed: no\033)");
    CHECK(multiplexer.open_sessions() == 98);
    channels[42]->write_eof();
    CHECK(heard() == Strings{begin(Message::channel_eof).u32(142).bytes()});
}

TEST_CASE_FIXTURE(Server, "global replies go to their requests in order") {
    Strings answers;
    for (const std::string name : {"first", "second"}) {
        multiplexer.request(name, {},
                            [&, name](auto reply) { answers.push_back(cat(name, reply.value_or("!"))); });
    }
    says(begin(Message::request_failure));
    says(begin(Message::request_success).raw("+"));
    says(begin(Message::request_success));
    CHECK(answers == Strings{"first!", "second+"});
}

TEST_CASE_FIXTURE(Server, "channel replies go to their requests in order, and one unasked for is dropped") {
    const auto channel = session();
    says(begin(Message::channel_success).u32(0));
    const auto terminal = channel->request("pty-req", {});
    channel->notify("env", {});
    const auto command = channel->request("exec", {});
    says(begin(Message::channel_failure).u32(0));
    CHECK(channel->reply(terminal) == false);
    CHECK(channel->reply(command) == std::nullopt);
    says(begin(Message::channel_success).u32(0));
    CHECK(channel->reply(command) == true);
}

TEST_CASE_FIXTURE(Server, "a lost connection wakes every waiter once, and fails what comes later") {
    const auto open = session();
    const auto opening = multiplexer.open("session");
    open->on_change([&] { ++woken; });
    opening->on_change([&] { ++woken; });
    const auto on_reply = [&](auto reply) { woken += reply ? 0 : 1; };
    multiplexer.request("keepalive", {}, on_reply);
    heard();
    multiplexer.abort("cut");
    multiplexer.abort("again");
    CHECK(woken == 3);
    CHECK(opening->error() == "cut");
    CHECK(open->write("late") == 0);
    CHECK(multiplexer.open("session")->error() == "cut");
    multiplexer.request("keepalive", {}, on_reply);
    CHECK(woken == 4);
    CHECK(heard().empty());
}

TEST_CASE_FIXTURE(Server, "writes keep within the server's window and packet size") {
    const auto channel = session(5, 3);
    CHECK(channel->write("abcdefg") == 5);
    CHECK(heard() == Strings{data("abc"), data("de")});
    says(begin(Message::channel_window_adjust).u32(0).u32(9));
    CHECK(channel->write("fg") == 2);
    channel->write_eof();
    CHECK(channel->write("h") == 0);
}

TEST_CASE_FIXTURE(Server, "on a congested wire, bulk senders take equal turns and a small one never waits") {
    const std::string bulk(1 << 20, 'x');
    const auto first = session();
    const auto second = session();
    second->on_change([&] { ++woken; });
    wire.capacity = 1;
    for (int round = 1; round <= 3; ++round) {
        CHECK(first->write(bulk) == 128 << 10);
        CHECK(first->write(bulk) == 0);
        CHECK(second->write(bulk) == 128 << 10);
        CHECK(session()->write("key") == 3);
        wire.backlog = 0;
        multiplexer.resume();
        CHECK(woken == round);
    }
}

TEST_CASE_FIXTURE(Server, "a slow reader stalls only its own channel") {
    const auto slow = session();
    const auto other = session();
    says(begin(Message::channel_data).u32(0).string(std::string(ReceiveWindow::initial_bytes, 'x')));
    says(begin(Message::channel_extended_data).u32(1).u32(1).string("error"));
    CHECK(other->errors().view() == "error");
    CHECK(heard().empty());
    SUBCASE("until it has read") {
        slow->consumed(1 << 20);
        CHECK(heard() == Strings{begin(Message::channel_window_adjust).u32(100).u32(1 << 20).bytes()});
    }
    SUBCASE("and a server that overruns it by a byte loses nothing") {
        says(begin(Message::channel_data).u32(0).string("x"));
        CHECK((!slow->gone() && slow->output().view().ends_with('x')));
    }
    SUBCASE("and one that overruns it far loses that channel alone") {
        says(begin(Message::channel_data).u32(0).string(std::string(1 << 20, 'x')));
        CHECK(heard() == Strings{close_message});
        says(begin(Message::channel_request).u32(0).string("exit-status").boolean(false).u32(0));
        says(begin(Message::channel_close).u32(0));
        CHECK(slow->error() == "the server sent more data than the window allows");
        CHECK((!slow->eof() && !slow->exited() && !other->gone()));
    }
}

TEST_CASE_FIXTURE(Server, "output and exit status outlast the server's close") {
    const auto channel = session();
    says(begin(Message::channel_data).u32(0).string("output"));
    CHECK_FALSE(channel->exited());
    says(begin(Message::channel_request).u32(0).string("exit-status").boolean(false).u32(3));
    says(begin(Message::channel_close).u32(0));
    says(begin(Message::channel_data).u32(0).string("late"));
    CHECK(channel->output().view() == "output");
    CHECK(channel->exit_status() == 3);
    channel->close();
    CHECK(heard() == Strings{close_message});
}

TEST_CASE_FIXTURE(Server,
                  "an abandoned open is closed once confirmed, and holds its slot until the server agrees") {
    const auto slot = std::make_shared<int>();
    multiplexer.open("session")->keep(slot);
    heard();
    confirms(0);
    CHECK(heard() == Strings{close_message});
    CHECK(slot.use_count() == 2);
    says(begin(Message::channel_close).u32(0));
    CHECK(slot.use_count() == 1);
    CHECK(heard().empty());
}

TEST_CASE_FIXTURE(Server, "the server may open only the forwards that were asked for, while they last") {
    ChannelHandle taken;
    auto acceptor = std::make_shared<Multiplexer::Acceptor>(
        Multiplexer::Acceptor{"forwarded-tcpip", {"localhost", 80}, [&](ChannelHandle offered) {
                                  (taken = std::move(offered))->accept();
                              }});
    multiplexer.listen(acceptor);
    const auto offer = [&](std::uint32_t port) {
        says(begin(Message::channel_open)
                 .string("forwarded-tcpip")
                 .u32(7)
                 .u32(9)
                 .u32(9)
                 .string("localhost")
                 .u32(port));
        return static_cast<Message>(heard().at(0).at(0));
    };
    CHECK(offer(81) == Message::channel_open_failure);
    CHECK(offer(80) == Message::channel_open_confirmation);
    acceptor.reset();
    CHECK(offer(80) == Message::channel_open_failure);
}

TEST_CASE_FIXTURE(Server, "messages out of order break the protocol") {
    const auto open = session();
    const auto opening = multiplexer.open("session");
    CHECK_FAILS(confirms(0), "a second answer");
    CHECK_FAILS(says(begin(Message::channel_data).u32(1).string("early")), "not open");
    CHECK_FAILS(confirms(1, 9, 0), "takes no data");
}
