#include "broker/ssh/connection.hpp"

#include "broker/ssh/splice.hpp"
#include "tests/fuzz/fake_server.hpp"
#include "tests/unit/loop.hpp"

using namespace broker;

namespace {

/// A connection, and the server's end of its socket.
struct Peers : Loop {
    Peers() {
        start_libssh2();
        auto ends = proto::os::socket_pair();
        socket.emplace(here, std::move(ends.second));
        connection =
            Connection::start(here, {std::move(ends.first)},
                              {{"curve25519-sha256"}, {"ssh-ed25519"}, {"aes128-ctr"}, {"hmac-sha2-256"}});
    }

    Task<> log_in() {
        Condition changed;
        socket->on_change(changed.waker());
        for (int step = 0; step < 3; ++step) {
            while (socket->input().empty()) {
                co_await changed.wait();
            }
            socket->write(server.answer(socket->input()));
            socket->consume(socket->input().size());
        }
        says(begin(Message::userauth_success));
        co_await connection->next_message(1min);
    }

    void says(const proto::Writer& message) { socket->write(server.send(message.bytes())); }

    fuzz::FakeServer server;
    std::optional<Stream> socket;
    std::shared_ptr<Connection> connection;
};

Task<> fall_silent_and_recover(Peers& peers) {
    co_await peers.log_in();
    Connection& connection = *peers.connection;
    const bool answered = co_await connection.prove_alive(1ms);
    CHECK((!answered && connection.silent() && !connection.closed()));
    peers.says(begin(Message::request_failure));
    const bool answered_now = co_await connection.prove_alive(1min);
    CHECK((answered_now && !connection.silent()));
}

Task<> lose_it_while_waiting(Peers& peers) {
    co_await peers.log_in();
    const ChannelHandle channel = peers.connection->channels().open("session");
    peers.socket->end_output();
    co_await await_open(*channel);
    CHECK(channel->error() == "Connection closed by remote host");
    const bool alive = co_await peers.connection->prove_alive(1min);
    CHECK_FALSE(alive);
    peers.connection->close("again");
    CHECK(peers.connection->why_closed() == "Connection closed by remote host");
}

Task<> meet_no_ssh_server(Peers& peers) {
    const bool in_time = co_await peers.connection->await_handshake(Clock::now() + 1ms);
    CHECK_FALSE(in_time);
    peers.socket->end_output();
    co_await peers.connection->await_handshake(never);
}

} // namespace

TEST_CASE_FIXTURE(Peers, "a connection is silent from a missed deadline until the server speaks") {
    run(fall_silent_and_recover(*this));
}

TEST_CASE_FIXTURE(Peers, "a lost connection ends every wait, and keeps its first reason") {
    run(lose_it_while_waiting(*this));
}

TEST_CASE_FIXTURE(Peers, "a wait for the handshake ends at its deadline, or with the connection") {
    CHECK_FAILS(run(meet_no_ssh_server(*this)), "closed by remote host");
}
