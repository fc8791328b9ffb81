#include "broker/daemon/succession.hpp"

#include "proto/base/locations.hpp"

#include <fcntl.h>

namespace broker {
namespace {

using proto::FrameType;

constexpr Duration start_timeout = 10s;
/// No client is accepted meanwhile, and one gives up after five seconds.
constexpr Duration hand_over_timeout = 3s;

proto::Fd duplicate(int fd) {
    return proto::Fd(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

bool send_at_once(const proto::Fd& socket, std::string_view frame) {
    return ::write(socket.get(), frame.data(), frame.size()) == std::ssize(frame);
}

void receive_exactly(const proto::Fd& socket, std::string& bytes, std::size_t size) {
    bytes.assign(size, '\0');
    for (std::size_t done = 0; done < size;) {
        const auto count = ::read(socket.get(), bytes.data() + done, size - done);
        if (count <= 0) {
            proto::fail("the running daemon broke off the restart");
        }
        done += static_cast<std::size_t>(count);
    }
}

} // namespace

Successor::Successor(const Executor& executor, const std::string& program, int listener) {
    auto ends = proto::os::socket_pair();
    auto errors = proto::os::make_pipe();
    child_.emplace(executor,
                   proto::os::Spawn{.arguments = {program, "--succeed"},
                                    .environment = proto::os::environment_variables(),
                                    .standard = {ends.second.get(), listener, errors.second.get()}});
    socket_ = std::move(ends.first);
    ::fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
    replies_.emplace(executor, duplicate(socket_.get())).on_change(changed_.waker());
    complaints_.emplace(executor, std::move(errors.first)).on_change(changed_.waker());
}

Task<proto::Welcome> Successor::await_welcome() {
    const std::string payload = co_await receive(FrameType::welcome, Clock::now() + start_timeout);
    co_return proto::decode<proto::Welcome>(payload);
}

Task<> Successor::hand_over(const std::vector<SavedRoute>& routes) {
    const Time deadline = Clock::now() + hand_over_timeout;
    for (const SavedRoute& route : routes) {
        co_await send(proto::to_frame(route), deadline);
        for (const Secret& secret : route.secrets) {
            co_await send(proto::frame_header(FrameType::secret, secret.view().size()), deadline);
            co_await send(secret.view(), deadline);
        }
    }
    co_await send(proto::frame_header(FrameType::done, 0), deadline);
    co_await receive(FrameType::done, deadline);
}

void Successor::let_go() {
    if (!send_at_once(socket_, proto::frame_header(FrameType::done, 0))) {
        proto::fail("it ended before it took over");
    }
    child_->release();
}

/// Straight from the caller's memory, where a Stream would keep a copy.
Task<> Successor::send(std::string_view bytes, Time deadline) {
    while (!bytes.empty()) {
        const auto count = ::write(socket_.get(), bytes.data(), bytes.size());
        if (count >= 0) {
            bytes.remove_prefix(static_cast<std::size_t>(count));
        } else if (errno != EAGAIN) {
            co_await fail_with_complaint();
        } else if (!co_await await_ready(socket_.get(), Readiness::writable, deadline)) {
            proto::fail("it did not answer in time");
        }
    }
}

Task<std::string> Successor::receive(FrameType type, Time deadline) {
    while (true) {
        if (const auto frame = proto::peek_frame(replies_->input())) {
            if (frame->type != type) {
                proto::fail("it is not a brokerd that can take over");
            }
            std::string payload(frame->payload);
            replies_->consume(frame->size());
            co_return payload;
        }
        if (replies_->ended()) {
            co_await fail_with_complaint();
        }
        if (!co_await changed_.wait(deadline)) {
            proto::fail("it did not answer in time");
        }
    }
}

Task<> Successor::fail_with_complaint() {
    for (const Time deadline = Clock::now() + 500ms; !complaints_->ended() && Clock::now() < deadline;) {
        co_await changed_.wait(deadline);
    }
    const std::string_view said = proto::trim(complaints_->input());
    proto::fail(said.empty() ? "it ended without a word" : said.substr(0, said.find('\n')));
}

Predecessor::Predecessor() : socket_(duplicate(STDIN_FILENO)), listener_(duplicate(STDOUT_FILENO)) {
    if (!proto::os::peer_of(socket_.get())) {
        proto::fail("--succeed is for a running daemon to give; use `broker restart`");
    }
}

std::vector<SavedRoute> Predecessor::receive_routes() {
    send(proto::to_frame(
        proto::Welcome{.release = BROKER_RELEASE, .pid = static_cast<std::uint32_t>(::getpid())}));
    std::vector<SavedRoute> routes;
    while (true) {
        std::string payload;
        const AtExit wipe([&] { proto::wipe(payload); });
        const FrameType type = receive(payload);
        if (type == FrameType::done) {
            return routes;
        }
        if (type == FrameType::saved_route) {
            routes.push_back(proto::decode<SavedRoute>(payload, proto::Missing::keeps_default));
        } else if (type == FrameType::secret && !routes.empty()) {
            routes.back().secrets.emplace_back(payload);
        }
    }
}

void Predecessor::await_leave() {
    send(proto::frame_header(FrameType::done, 0));
    std::string nothing;
    receive(nothing);
    socket_.close();
}

FrameType Predecessor::receive(std::string& payload) {
    std::string header;
    receive_exactly(socket_, header, proto::frame_header_bytes);
    static_cast<void>(proto::peek_frame(header)); // fails on one that is too long
    proto::Reader in(header);
    receive_exactly(socket_, payload, in.u32());
    return static_cast<FrameType>(in.u8());
}

void Predecessor::send(std::string_view frame) {
    if (!send_at_once(socket_, frame)) {
        proto::fail("the running daemon broke off the restart");
    }
}

} // namespace broker
