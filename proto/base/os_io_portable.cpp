#include "proto/base/os.hpp"

#include "proto/base/failure.hpp"

#include <fcntl.h>
#include <filesystem>
#include <sys/select.h>

/// Descriptors and signals, by POSIX alone. Between making a descriptor and marking it, another thread may
/// fork, which is harmless as spawn() closes them all.
namespace proto::os {
namespace {

Fd closed_on_exec(int fd) {
    if (fd >= 0) {
        ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    return Fd(fd);
}

bool is_device(const pollfd& entry) {
    struct stat file{};
    return entry.fd >= 0 && ::fstat(entry.fd, &file) == 0 && S_ISCHR(file.st_mode);
}

/// Waits with select(), and then has poll() say what happened to all but the devices.
int poll_with_devices(std::span<pollfd> wanted, int timeout_ms) {
    fd_set readable{};
    fd_set writable{};
    int end = 0;
    for (pollfd& entry : wanted) {
        entry.revents = 0;
        if (entry.fd >= 0 && (entry.events & POLLIN) != 0) {
            FD_SET(entry.fd, &readable);
        }
        if (entry.fd >= 0 && (entry.events & POLLOUT) != 0) {
            FD_SET(entry.fd, &writable);
        }
        end = std::max(end, entry.fd + 1);
    }
    timeval timeout{timeout_ms / 1000, static_cast<suseconds_t>(timeout_ms % 1000) * 1000};
    if (::select(end, &readable, &writable, nullptr, timeout_ms < 0 ? nullptr : &timeout) < 0) {
        return -1;
    }
    int ready = 0;
    for (pollfd& entry : wanted) {
        if (is_device(entry)) {
            entry.revents = static_cast<short>((FD_ISSET(entry.fd, &readable) ? POLLIN : 0) |
                                               (FD_ISSET(entry.fd, &writable) ? POLLOUT : 0));
        } else {
            ::poll(&entry, 1, 0);
        }
        ready += entry.revents != 0 ? 1 : 0;
    }
    return ready;
}

/// Where a signal's handler writes its number. A fork inherits the handler, and must leave the pipe alone.
struct SignalPipe {
    int fd = -1;
    pid_t owner = 0;
};
std::array<SignalPipe, NSIG> signal_pipes; // NOLINT(*-avoid-non-const-global-variables)

SignalPipe& pipe_for(int number) {
    return signal_pipes.at(static_cast<std::size_t>(number));
}

void pass_on_signal(int number) {
    const int error = errno;
    if (const auto byte = static_cast<unsigned char>(number); pipe_for(number).owner == ::getpid()) {
        std::ignore = ::write(pipe_for(number).fd, &byte, 1);
    }
    errno = error;
}

} // namespace

Fd stream_socket(int family, Blocking blocking) {
    Fd socket = closed_on_exec(::socket(family, SOCK_STREAM, 0));
    if (socket && blocking == Blocking::no) {
        ::fcntl(socket.get(), F_SETFL, O_NONBLOCK);
    }
    return socket;
}

Fd accept(int listener) {
    Fd socket = closed_on_exec(::accept(listener, nullptr, nullptr));
    if (socket) {
        ::fcntl(socket.get(), F_SETFL, 0); // the BSDs pass on the listener's O_NONBLOCK
    }
    return socket;
}

std::pair<Fd, Fd> make_pipe() {
    std::array<int, 2> ends{};
    if (::pipe(ends.data()) != 0) {
        fail_errno("cannot make a pipe");
    }
    return {closed_on_exec(ends[0]), closed_on_exec(ends[1])};
}

std::pair<Fd, Fd> socket_pair() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
        fail_errno("cannot make a socket pair");
    }
    return {closed_on_exec(ends[0]), closed_on_exec(ends[1])};
}

/// A link in a new private folder.
ShortPath short_path_to(const std::string& path) {
    std::string folder = "/tmp/ssh-broker-link-XXXXXX";
    if (::mkdtemp(folder.data()) == nullptr) {
        return {};
    }
    const std::string link = folder + "/to";
    const std::shared_ptr<void> keeper(nullptr, [folder, link](void*) {
        const int error = errno;
        ::unlink(link.c_str());
        ::rmdir(folder.c_str());
        errno = error;
    });
    return ::symlink(std::filesystem::absolute(path).c_str(), link.c_str()) == 0 ? ShortPath{link, keeper}
                                                                                 : ShortPath();
}

int poll(std::span<pollfd> wanted, int timeout_ms) {
    const bool fits_select =
        std::ranges::all_of(wanted, [](const pollfd& entry) { return entry.fd < FD_SETSIZE; });
    if (fits_select && std::ranges::any_of(wanted, is_device)) {
        return poll_with_devices(wanted, timeout_ms);
    }
    return ::poll(wanted.data(), static_cast<nfds_t>(wanted.size()), timeout_ms);
}

short hang_up_event() {
    return POLLIN;
}

Fd reopen_pipe(int /*fd*/) {
    errno = ENOTSUP;
    return {};
}

void widen_pipe(int /*fd*/, int /*bytes*/) {}

void close_descriptors_from(int first) {
    close_each_descriptor_from(first);
}

bool try_lease(int /*fd*/) {
    errno = ENOTSUP;
    return false;
}

SignalWatch watch_signals(const std::vector<int>& numbers) {
    struct Before {
        int number;
        SignalPipe pipe;
        struct sigaction action;
    };
    auto ends = make_pipe();
    ::fcntl(ends.first.get(), F_SETFL, O_NONBLOCK);
    ::fcntl(ends.second.get(), F_SETFL, O_NONBLOCK);
    struct sigaction action{};
    action.sa_handler = pass_on_signal;
    action.sa_flags = SA_RESTART;
    std::vector<Before> before;
    for (const int number : numbers) {
        before.push_back({number, std::exchange(pipe_for(number), {ends.second.get(), ::getpid()}), {}});
        ::sigaction(number, &action, &before.back().action);
    }
    const auto undo = [before, reading = ends.first.get(),
                       writing = std::make_shared<Fd>(std::move(ends.second))] {
        for (const Before& signal : before) {
            ::sigaction(signal.number, &signal.action, nullptr);
            pipe_for(signal.number) = signal.pipe;
        }
        for (int number = take_signal(reading); number != 0; number = take_signal(reading)) {
            static_cast<void>(std::raise(number));
        }
    };
    return {std::move(ends.first), undo};
}

int take_signal(int watcher) {
    unsigned char number = 0;
    return ::read(watcher, &number, 1) == 1 ? number : 0;
}

} // namespace proto::os
