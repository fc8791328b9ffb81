#include "proto/base/os.hpp"

#include "proto/base/failure.hpp"

#include <fcntl.h>
#include <sys/signalfd.h>

/// Descriptors and signals, by Linux's own calls.
namespace proto::os {
namespace {

/// glibc 2.28 has no name for it. The number is the same on every architecture.
constexpr long sys_close_range = 436;

/// A short path for whatever a descriptor has open.
std::string path_of(int fd) {
    return cat("/proc/self/fd/", fd);
}

} // namespace

Fd stream_socket(int family, Blocking blocking) {
    return Fd(
        ::socket(family, SOCK_STREAM | SOCK_CLOEXEC | (blocking == Blocking::no ? SOCK_NONBLOCK : 0), 0));
}

Fd accept(int listener) {
    return Fd(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
}

std::pair<Fd, Fd> make_pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
        fail_errno("cannot make a pipe");
    }
    return {Fd(ends[0]), Fd(ends[1])};
}

std::pair<Fd, Fd> socket_pair() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        fail_errno("cannot make a socket pair");
    }
    return {Fd(ends[0]), Fd(ends[1])};
}

ShortPath short_path_to(const std::string& path) {
    const auto file = std::make_shared<Fd>(::open(path.c_str(), O_PATH | O_CLOEXEC));
    return *file ? ShortPath{path_of(file->get()), file} : ShortPath();
}

int poll(std::span<pollfd> wanted, int timeout_ms) {
    return ::poll(wanted.data(), wanted.size(), timeout_ms);
}

short hang_up_event() {
    return POLLRDHUP;
}

Fd reopen_pipe(int fd) {
    return Fd(::open(path_of(fd).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
}

void widen_pipe(int fd, int bytes) {
    if (const int size = ::fcntl(fd, F_GETPIPE_SZ); size > 0 && size < bytes) {
        ::fcntl(fd, F_SETPIPE_SZ, bytes);
    }
}

void close_descriptors_from(int first) {
    if (::syscall(sys_close_range, first, ~0U, 0) != 0) {
        close_each_descriptor_from(first);
    }
}

bool try_lease(int fd) {
    return ::fcntl(fd, F_SETLEASE, F_WRLCK) == 0;
}

SignalWatch watch_signals(const std::vector<int>& numbers) {
    sigset_t signals;
    sigset_t previous;
    ::sigemptyset(&signals);
    for (const int number : numbers) {
        ::sigaddset(&signals, number);
    }
    ::sigprocmask(SIG_BLOCK, &signals, &previous);
    return {Fd(::signalfd(-1, &signals, SFD_CLOEXEC)),
            [previous] { ::sigprocmask(SIG_SETMASK, &previous, nullptr); }};
}

int take_signal(int watcher) {
    signalfd_siginfo info{};
    return ::read(watcher, &info, sizeof info) == sizeof info ? static_cast<int>(info.ssi_signo) : 0;
}

} // namespace proto::os
