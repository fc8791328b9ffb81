#include "client/link/daemon_link.hpp"

#include "client/system/io.hpp"
#include "proto/base/locations.hpp"

#include <sys/socket.h>
#include <thread>

namespace client {
namespace {

constexpr std::size_t read_bytes = 256 << 10;
constexpr int max_attempts = 10;
constexpr std::chrono::milliseconds pause_while_busy{100};

} // namespace

std::optional<DaemonLink> DaemonLink::greet(const std::string& socket, const proto::Hello& hello,
                                            const std::string& request, std::chrono::seconds timeout) {
    if (request.size() > proto::max_frame_bytes) {
        proto::fail("the request has ", request.size(), " bytes; the limit is ", proto::max_frame_bytes);
    }
    // Until the welcome the daemon has done nothing, so one that was just leaving costs only another try.
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    for (int hang_ups = 0; hang_ups < max_attempts;) {
        DaemonLink link(proto::check_socket_folder(socket) ? proto::os::connect_unix(socket) : proto::Fd());
        if (!link.socket_) {
            return std::nullopt;
        }
        link.send(hello);
        link.output_.append(request);
        const auto answer = link.await_greeting(socket, timeout);
        if (answer == proto::FrameType::welcome) {
            return link;
        }
        if (!answer) {
            ++hang_ups;
        } else if (std::chrono::steady_clock::now() < deadline) {
            std::this_thread::sleep_for(pause_while_busy);
        } else {
            proto::fail("the daemon at ", socket, " has had no room for another caller for ",
                        proto::format_duration(timeout), "; raise its ulimit -Hn");
        }
    }
    proto::fail("the daemon at ", socket, " keeps hanging up; see ", proto::log_path(proto::socket_path()));
}

std::optional<proto::Welcome> DaemonLink::identify(const std::string& socket) {
    const auto link = greet(socket, {}, "");
    return link ? std::optional(link->welcome_) : std::nullopt;
}

std::optional<proto::FrameType> DaemonLink::await_greeting(const std::string& path,
                                                           std::chrono::seconds timeout) {
    const unsigned pid = proto::own_peer(socket_.get());
    flush();
    if (!await_input(socket_.get(), timeout)) {
        proto::fail("the daemon at ", path, " (pid ", pid, ") has not answered for ",
                    proto::format_duration(timeout), "; it is suspended, or has no descriptors left");
    }
    const auto frame = await_frame_or_end();
    if (!frame) {
        return std::nullopt;
    }
    if (frame->type == proto::FrameType::welcome) {
        welcome_ = proto::decode<proto::Welcome>(frame->payload);
    } else if (frame->type != proto::FrameType::busy) {
        proto::fail("whatever listens at ", path, " is not brokerd");
    }
    return frame->type;
}

void DaemonLink::send(proto::FrameType type, std::string_view payload) {
    output_.append(proto::frame_header(type, payload.size()));
    output_.append(payload);
}

ssize_t DaemonLink::send_input_from(int fd, std::size_t limit) {
    char* frame = output_.prepare(proto::frame_header_bytes + limit);
    const ssize_t count = ::read(fd, frame + proto::frame_header_bytes, limit);
    const int error = errno;
    const std::size_t size = count > 0 ? static_cast<std::size_t>(count) : 0;
    proto::frame_header(proto::FrameType::input, size).copy(frame, proto::frame_header_bytes);
    output_.commit(size == 0 ? 0 : proto::frame_header_bytes + size);
    errno = error;
    return count;
}

void DaemonLink::send_secret(const std::optional<std::string>& answer) {
    const std::string_view text = answer ? std::string_view(*answer) : "";
    const std::string fields = proto::Writer().boolean(answer.has_value()).u32(text.size()).bytes();
    output_.append(proto::frame_header(proto::FrameType::answer, fields.size() + text.size()) + fields);
    write_all(socket_.get(), output_.view());
    output_.clear();
    write_all(socket_.get(), text);
}

void DaemonLink::flush() {
    if (!output_.empty()) {
        const auto count =
            ::send(socket_.get(), output_.view().data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        // If the daemon has stopped reading, its final frame may still be there to read.
        output_.consume(count >= 0                          ? static_cast<std::size_t>(count)
                        : errno == EAGAIN || errno == EINTR ? 0
                                                            : output_.size());
    }
}

pollfd DaemonLink::interest() const {
    return {ended_ ? -1 : socket_.get(), static_cast<short>(POLLIN | (output_.empty() ? 0 : POLLOUT)), 0};
}

void DaemonLink::on_ready(short events) {
    if ((events & ~POLLOUT) != 0) {
        input_.consume(std::exchange(taken_, 0));
        const auto count = ::recv(socket_.get(), input_.prepare(read_bytes), read_bytes, MSG_DONTWAIT);
        ended_ = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
        input_.commit(count > 0 ? static_cast<std::size_t>(count) : 0);
    }
}

std::optional<proto::Frame> DaemonLink::next_frame() {
    input_.consume(taken_);
    const auto frame = proto::peek_frame(input_.view());
    taken_ = frame ? frame->size() : 0;
    return frame;
}

std::optional<proto::Frame> DaemonLink::await_frame_or_end() {
    while (true) {
        flush();
        if (const auto frame = next_frame(); frame || ended_) {
            return frame;
        }
        pollfd wanted = interest();
        ::poll(&wanted, 1, -1);
        on_ready(wanted.revents);
    }
}

std::optional<proto::Frame> DaemonLink::await_frame_for(std::chrono::seconds timeout) {
    if (const auto frame = next_frame()) {
        return frame;
    }
    if (!await_input(socket_.get(), timeout)) {
        proto::fail("it has not answered for ", proto::format_duration(timeout));
    }
    return await_frame_or_end();
}

proto::Frame DaemonLink::await_frame() {
    const auto frame = await_frame_or_end();
    if (!frame) {
        fail_lost();
    }
    return *frame;
}

void DaemonLink::check(const proto::Frame& frame, proto::FrameType expected) {
    if (frame.type == proto::FrameType::failed) {
        throw proto::decode<proto::Failed>(frame.payload).failure();
    }
    if (frame.type == proto::FrameType::refused) {
        const auto refusal = proto::decode<proto::Refused>(frame.payload);
        proto::fail(refusal.cause, refusal.reason);
    }
    if (frame.type != expected) {
        proto::fail(proto::Cause::malformed, "the daemon's answer does not fit the request");
    }
}

void DaemonLink::fail_lost() {
    proto::fail("the daemon has gone away; the next call starts a new one");
}

} // namespace client
