#include "client/link/daemon_link.hpp"

#include "client/link/daemons.hpp"
#include "client/link/start.hpp"
#include "client/system/io.hpp"
#include "proto/base/locations.hpp"

#include <sys/socket.h>

namespace client {
namespace {

constexpr std::size_t read_bytes = 256 << 10;
constexpr int max_attempts = 10;

proto::Fd connect_to_daemon(const std::string& path) {
    return proto::check_socket_folder(path) ? proto::os::connect_unix(path) : proto::Fd();
}

[[noreturn]] void fail_hanging_up(const std::string& path) {
    proto::fail("the daemon at ", path, " keeps hanging up; see ", proto::log_path(path));
}

} // namespace

std::optional<std::uint32_t> DaemonLink::greet(const std::string& path, const proto::Hello& hello,
                                               const std::string& request, std::chrono::seconds timeout) {
    const unsigned pid = proto::own_peer(socket_.get());
    send(hello);
    output_.append(request);
    flush();
    if (!await_input(socket_.get(), timeout)) {
        proto::fail("the daemon at ", path, " (pid ", pid, ") has not answered for ",
                    proto::format_duration(timeout), "; it is suspended, or has no descriptors left");
    }
    const auto frame = await_frame_or_end();
    if (!frame) {
        return std::nullopt;
    }
    if (frame->type != proto::FrameType::welcome) {
        proto::fail("whatever listens at ", path, " is not brokerd");
    }
    const auto welcome = proto::decode<proto::Welcome>(frame->payload);
    daemon_pid_ = welcome.pid;
    knows_guards_ = welcome.knows_guards;
    return welcome.version;
}

std::optional<DaemonLink> DaemonLink::reach(const std::string& request, std::uint32_t verbosity, Start start,
                                            std::chrono::seconds timeout) {
    if (request.size() > proto::max_frame_bytes) {
        proto::fail("the request has ", request.size(), " bytes; the limit is ", proto::max_frame_bytes);
    }
    std::string path = proto::socket_path();
    // Until the welcome the daemon has done nothing, so one that was just leaving costs only another try.
    for (int attempt = 0; attempt < max_attempts; ++attempt) {
        proto::Fd socket = connect_to_daemon(path);
        if (!socket && start == Start::never) {
            return std::nullopt;
        }
        DaemonLink link(socket ? std::move(socket) : start_daemon(path));
        const auto version = link.greet(path, {.verbosity = verbosity}, request, timeout);
        if (version >= proto::protocol_version) {
            if (proto::peek_frame(request)->type == proto::FrameType::guarded) {
                link.check_knows_guards();
            }
            return link;
        }
        // An older daemon keeps its socket and its commands. Ours goes beside it.
        path = version ? side_socket(proto::protocol_version) : path;
    }
    fail_hanging_up(path);
}

std::optional<DaemonLink> DaemonLink::open_any_version(const std::string& socket,
                                                       const std::string& request) {
    proto::Hello hello;
    for (int attempt = 0; attempt < max_attempts; ++attempt) {
        DaemonLink link(connect_to_daemon(socket));
        if (!link.socket_) {
            return std::nullopt;
        }
        const auto version = link.greet(socket, hello, request, min_timeout);
        if (version >= hello.version) {
            return link;
        }
        hello.version = version.value_or(hello.version);
    }
    fail_hanging_up(socket);
}

DaemonLink DaemonLink::open(const std::string& request, std::uint32_t verbosity,
                            std::chrono::seconds timeout) {
    auto link = reach(request, verbosity, Start::if_needed, std::max(timeout, min_timeout));
    if (!link) {
        fail_lost();
    }
    return std::move(*link);
}

std::optional<DaemonLink> DaemonLink::open_if_running(const std::string& request) {
    return reach(request, 0, Start::never, min_timeout);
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
    while (true) {
        input_.consume(taken_);
        const auto frame = proto::peek_frame(input_.view());
        taken_ = frame ? frame->size() : 0;
        if (!frame || proto::is_known(frame->type)) {
            return frame;
        }
    }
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

proto::Frame DaemonLink::await_frame() {
    const auto frame = await_frame_or_end();
    if (!frame) {
        fail_lost();
    }
    return *frame;
}

void DaemonLink::check_knows_guards() const {
    if (!knows_guards_) {
        proto::fail(proto::Cause::needs_openssh, "the running daemon is too old for an option of this call; "
                                                 "`broker stop` makes way for a newer one");
    }
}

void DaemonLink::fail_lost() {
    proto::fail("the daemon has gone away; the next call starts a new one");
}

} // namespace client
