#include "proto/base/os.hpp"

#include "proto/base/failure.hpp"

#include <atomic>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/un.h>
#include <sys/wait.h>

extern char** environ; // NOLINT(readability-redundant-declaration): only glibc's headers have it

/// What POSIX alone gives every system.
namespace proto::os {
namespace {

constexpr std::size_t max_address_bytes = sizeof(sockaddr_un::sun_path) - 1;
/// Where a child that cannot run its program writes errno.
constexpr int report_fd = STDERR_FILENO + 1;

/// Calls bind or connect with a path that fits.
bool with_address(decltype(&::connect) call, const Fd& socket, const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    path.copy(address.sun_path, max_address_bytes);
    return socket && call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

/// Runs in the fork of a threaded process, so it only makes system calls.
[[noreturn]] void become(const Spawn& setup, char** arguments, char** variables, int report) {
    ::setsid();
    for (int number = 1; number < NSIG; ++number) {
        static_cast<void>(std::signal(number, SIG_DFL));
    }
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        const int from = setup.standard.at(static_cast<std::size_t>(fd));
        ::dup2(from >= 0 ? from : ::open("/dev/null", O_RDWR), fd);
    }
    ::dup2(report, report_fd);
    ::fcntl(report_fd, F_SETFD, FD_CLOEXEC);
    close_descriptors_from(report_fd + 1);
    std::ignore = ::chdir(setup.directory.c_str());
    ::execve(arguments[0], arguments, variables);
    const int error = errno;
    std::ignore = ::write(report_fd, &error, sizeof error);
    ::_exit(1);
}

} // namespace

Fd connect_unix(const std::string& path, Blocking blocking) {
    const ShortPath alias = path.size() <= max_address_bytes ? ShortPath{path} : short_path_to(path);
    Fd socket = alias.text.empty() ? Fd() : stream_socket(AF_UNIX, blocking);
    return with_address(::connect, socket, alias.text) ? std::move(socket) : Fd();
}

Fd listen_unix(const std::string& path, unsigned mode) {
    // Under a short name first, which fits any address.
    static std::atomic<unsigned> drafts = 0;
    const std::string name = cat("/.new-", ::getpid(), '-', drafts++);
    const std::string folder = std::filesystem::path(path).parent_path();
    const ShortPath alias =
        folder.size() + name.size() <= max_address_bytes ? ShortPath{folder} : short_path_to(folder);
    const std::string draft = alias.text + name;
    Fd socket = alias.text.empty() ? Fd() : stream_socket(AF_UNIX, Blocking::no);
    if (!with_address(::bind, socket, draft)) {
        return {};
    }
    const bool listening = ::chmod(draft.c_str(), static_cast<mode_t>(mode)) == 0 &&
                           ::listen(socket.get(), SOMAXCONN) == 0 && ::link(draft.c_str(), path.c_str()) == 0;
    const int error = errno;
    ::unlink(draft.c_str());
    errno = error;
    return listening ? std::move(socket) : Fd();
}

Fd receive_descriptor(int unix_socket) {
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const cmsghdr* header = ::recvmsg(unix_socket, &message, 0) == 1 ? CMSG_FIRSTHDR(&message) : nullptr;
    int fd = -1;
    if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
        std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
        ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    return Fd(fd);
}

Strings environment_variables() {
    Strings variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        variables.emplace_back(*entry);
    }
    return variables;
}

/// glibc 2.28's posix_spawn can neither change folder nor close what it does not know of.
pid_t spawn(Spawn setup) {
    auto arguments = pointers_to(setup.arguments);
    auto variables = pointers_to(setup.environment);
    auto report = make_pipe();
    const pid_t pid = ::fork();
    if (pid == 0) {
        become(setup, arguments.data(), variables.data(), report.second.get());
    }
    int error = pid < 0 ? errno : 0;
    report.second.close();
    while (::read(report.first.get(), &error, sizeof error) < 0 && errno == EINTR) {
    }
    if (error != 0 && pid > 0) {
        ::waitpid(pid, nullptr, 0);
    }
    if (error != 0) {
        fail("cannot run ", setup.arguments.front(), ": ", error_text(error));
    }
    return pid;
}

void close_each_descriptor_from(int first) {
    // The limit can be a billion, and the lowest free number is always the next one used.
    const long end = std::min(::sysconf(_SC_OPEN_MAX), 1L << 16);
    for (int fd = first; fd < end; ++fd) {
        ::close(fd);
    }
}

} // namespace proto::os
