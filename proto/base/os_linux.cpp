#include "proto/base/os.hpp"

#include "proto/base/failure.hpp"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <malloc.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/un.h>

namespace proto::os {

#define BROKER_QUOTED(word) #word
#define BROKER_TEXT_OF(macro) BROKER_QUOTED(macro)

/// The compiler records its flags in a program, but no macro. This is the level that glibc has really
/// applied.
[[gnu::used, gnu::retain]] constexpr auto fortify_note =
    std::to_array("_FORTIFY_SOURCE=" BROKER_TEXT_OF(__USE_FORTIFY_LEVEL));
namespace {

/// A short path for whatever a descriptor has open.
std::string path_of(int fd) {
    return cat("/proc/self/fd/", fd);
}

/// Calls bind or connect with a path that fits.
bool with_address(decltype(&::connect) call, const Fd& socket, const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    return socket && call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

std::chrono::nanoseconds to_duration(const timespec& time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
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

Fd connect_unix(const std::string& path, Blocking blocking) {
    Fd socket = stream_socket(AF_UNIX, blocking);
    if (path.size() < sizeof sockaddr_un::sun_path) {
        return with_address(::connect, socket, path) ? std::move(socket) : Fd();
    }
    const Fd file(::open(path.c_str(), O_PATH | O_CLOEXEC));
    return file && with_address(::connect, socket, path_of(file.get())) ? std::move(socket) : Fd();
}

Fd listen_unix(const std::string& path, unsigned mode) {
    // Under a short name first, which fits any address.
    const Fd folder(
        ::open(std::filesystem::path(path).parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    const std::string draft = cat(path_of(folder.get()), "/.new-", ::gettid());
    Fd socket = folder ? stream_socket(AF_UNIX, Blocking::no) : Fd();
    if (!with_address(::bind, socket, draft)) {
        return {};
    }
    const bool listening = ::chmod(draft.c_str(), mode) == 0 && ::listen(socket.get(), SOMAXCONN) == 0 &&
                           ::link(draft.c_str(), path.c_str()) == 0;
    const int error = errno;
    ::unlink(draft.c_str());
    errno = error;
    return listening ? std::move(socket) : Fd();
}

std::optional<Peer> peer_of(int unix_socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(unix_socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        return std::nullopt;
    }
    return Peer{peer.uid, static_cast<unsigned>(peer.pid)};
}

Fd receive_descriptor(int unix_socket) {
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const cmsghdr* header =
        ::recvmsg(unix_socket, &message, MSG_CMSG_CLOEXEC) == 1 ? CMSG_FIRSTHDR(&message) : nullptr;
    int fd = -1;
    if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
        std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
    }
    return Fd(fd);
}

std::size_t unacknowledged_bytes(int fd) {
    int count = 0;
    ::ioctl(fd, TIOCOUTQ, &count);
    return static_cast<std::size_t>(count);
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

std::string own_executable() {
    constexpr std::string_view replaced = " (deleted)";
    const std::string path = std::filesystem::read_symlink("/proc/self/exe");
    return path.ends_with(replaced) ? path.substr(0, path.size() - replaced.size()) : path;
}

bool is_own_executable(const std::string& path) {
    std::error_code missing;
    return std::filesystem::equivalent(path, "/proc/self/exe", missing);
}

Strings environment_variables() {
    Strings variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        variables.emplace_back(*entry);
    }
    return variables;
}

pid_t spawn(Spawn setup) {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (const int from = setup.standard.at(static_cast<std::size_t>(fd)); from >= 0) {
            ::posix_spawn_file_actions_adddup2(&actions, from, fd);
        } else {
            ::posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
        }
    }
    ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (::access(setup.directory.c_str(), X_OK) == 0) {
        ::posix_spawn_file_actions_addchdir_np(&actions, setup.directory.c_str());
    }

    posix_spawnattr_t attributes;
    sigset_t all;
    ::sigfillset(&all);
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigdefault(&attributes, &all);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

    pid_t pid = -1;
    const int error =
        ::posix_spawn(&pid, setup.arguments.front().c_str(), &actions, &attributes,
                      pointers_to(setup.arguments).data(), pointers_to(setup.environment).data());
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        fail("cannot run ", setup.arguments.front(), ": ", error_text(error));
    }
    return pid;
}

void close_descriptors_from(int first) {
    ::closefrom(first);
}

bool try_lease(int fd) {
    return ::fcntl(fd, F_SETLEASE, F_WRLCK) == 0;
}

Fd watch_process(pid_t pid) {
    return Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
}

Fd watch_signals(const sigset_t& signals) {
    return Fd(::signalfd(-1, &signals, SFD_CLOEXEC));
}

int take_signal(int watcher) {
    signalfd_siginfo info{};
    return ::read(watcher, &info, sizeof info) == sizeof info ? static_cast<int>(info.ssi_signo) : 0;
}

void forbid_inspection() {
    ::prctl(PR_SET_DUMPABLE, 0);
}

void exclude_from_core_files(void* pages, std::size_t size) {
    ::madvise(pages, size, MADV_DONTDUMP);
}

void wipe(void* bytes, std::size_t size) {
    ::explicit_bzero(bytes, size);
}

void keep_freed_memory(int block_bytes, int total_bytes) {
    ::mallopt(M_MMAP_THRESHOLD, block_bytes);
    ::mallopt(M_TRIM_THRESHOLD, total_bytes);
}

std::chrono::nanoseconds time_since_boot() {
    timespec now{};
    ::clock_gettime(CLOCK_BOOTTIME, &now);
    return to_duration(now);
}

std::chrono::nanoseconds change_time(const struct stat& file) {
    return to_duration(file.st_ctim);
}

CapitalsFlags capitals_flags() {
    return {IUCLC, XCASE, OLCUC};
}

} // namespace proto::os
