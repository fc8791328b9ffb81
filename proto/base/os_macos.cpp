#include "proto/base/os.hpp"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <mach-o/dyld.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/event.h>
#include <sys/sysctl.h>
#include <sys/un.h>

// From <sys/ptrace.h>, which only Apple's own SDK has.
extern "C" int ptrace(int request, pid_t pid, caddr_t address, int data);

/// What POSIX has no way to do, on macOS.
namespace proto::os {
namespace {

constexpr int deny_attach = 31;

std::chrono::nanoseconds to_duration(const timespec& time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::string find_own_executable() {
    std::array<char, PATH_MAX> path{};
    auto size = static_cast<std::uint32_t>(path.size());
    ::_NSGetExecutablePath(path.data(), &size);
    return std::filesystem::weakly_canonical(path.data());
}

} // namespace

std::optional<Peer> peer_of(int unix_socket) {
    uid_t uid = 0;
    gid_t gid = 0;
    if (::getpeereid(unix_socket, &uid, &gid) != 0) {
        return std::nullopt;
    }
    // This one fails once the peer has gone, and the pid is only for people.
    pid_t pid = 0;
    socklen_t size = sizeof pid;
    ::getsockopt(unix_socket, SOL_LOCAL, LOCAL_PEERPID, &pid, &size);
    return Peer{uid, static_cast<unsigned>(pid)};
}

void outlast_outages(int fd) {
    constexpr int longest_outage_seconds = 30 * 60;
    ::setsockopt(fd, IPPROTO_TCP, TCP_RXT_CONNDROPTIME, &longest_outage_seconds,
                 sizeof longest_outage_seconds);
}

std::size_t unacknowledged_bytes(int fd) {
    int count = 0;
    socklen_t size = sizeof count;
    ::getsockopt(fd, SOL_SOCKET, SO_NWRITE, &count, &size);
    return static_cast<std::size_t>(count);
}

std::string own_executable() {
    static const std::string path = find_own_executable();
    return path;
}

bool is_own_executable(const std::string& path) {
    std::error_code missing;
    return std::filesystem::equivalent(path, own_executable(), missing);
}

Process describe_process(pid_t pid) {
    std::array<int, 4> question{CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
    kinfo_proc found{};
    std::size_t size = sizeof found;
    ::sysctl(question.data(), question.size(), &found, &size, nullptr, 0);
    return {found.kp_eproc.e_ppid, found.kp_proc.p_comm};
}

Fd watch_process(pid_t pid) {
    Fd queue(::kqueue());
    struct kevent ending{};
    EV_SET(&ending, static_cast<uintptr_t>(pid), EVFILT_PROC, EV_ADD, NOTE_EXIT, 0, nullptr);
    ::fcntl(queue.get(), F_SETFD, FD_CLOEXEC);
    return ::kevent(queue.get(), &ending, 1, nullptr, 0, nullptr) == 0 ? std::move(queue) : Fd();
}

void forbid_inspection() {
    ::ptrace(deny_attach, 0, nullptr, 0);
}

void exclude_from_core_files(void* /*pages*/, std::size_t /*size*/) {}

void wipe(void* bytes, std::size_t size) {
    ::memset_s(bytes, size, 0, size);
}

void keep_freed_memory(int /*block_bytes*/, int /*total_bytes*/) {}

std::chrono::nanoseconds time_since_boot() {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC, &now); // which counts sleep here
    return to_duration(now);
}

std::chrono::nanoseconds change_time(const struct stat& file) {
    return to_duration(file.st_ctimespec);
}

CapitalsFlags capitals_flags() {
    return {};
}

const char* gssapi_library() {
    return "libgssapi_krb5.dylib";
}

} // namespace proto::os
