#include "proto/base/os.hpp"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/// What POSIX has no way to do, on Linux.
namespace proto::os {

#define BROKER_QUOTED(word) #word
#define BROKER_TEXT_OF(macro) BROKER_QUOTED(macro)

/// The compiler records its flags in a program, but no macro. This is the level that glibc has really
/// applied.
[[gnu::used, gnu::retain]] constexpr auto fortify_note =
    std::to_array("_FORTIFY_SOURCE=" BROKER_TEXT_OF(__USE_FORTIFY_LEVEL));

namespace {

/// glibc 2.28 has no name for it. The number is the same on every architecture.
constexpr long sys_pidfd_open = 434;

std::chrono::nanoseconds to_duration(const timespec& time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

} // namespace

std::optional<Peer> peer_of(int unix_socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(unix_socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        return std::nullopt;
    }
    return Peer{peer.uid, static_cast<unsigned>(peer.pid)};
}

void outlast_outages(int fd) {
    constexpr int tcp_rto_max_ms = 44; // from Linux 6.15; before that, a pause can reach two minutes
    constexpr int longest_outage_ms = 30 * 60 * 1000;
    constexpr int longest_pause_ms = 5000;
    ::setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &longest_outage_ms, sizeof longest_outage_ms);
    ::setsockopt(fd, IPPROTO_TCP, tcp_rto_max_ms, &longest_pause_ms, sizeof longest_pause_ms);
}

std::size_t unacknowledged_bytes(int fd) {
    int count = 0;
    ::ioctl(fd, TIOCOUTQ, &count);
    return static_cast<std::size_t>(count);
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

Process describe_process(pid_t pid) {
    // "PID (NAME) STATE PARENT ...", where NAME may have any character.
    std::array<char, 128> buffer{};
    const Fd file(::open(cat("/proc/", pid, "/stat").c_str(), O_RDONLY | O_CLOEXEC));
    const std::string_view line(buffer.data(),
                                std::max<ssize_t>(::read(file.get(), buffer.data(), buffer.size()), 0));
    const std::size_t start = line.find('(');
    const std::size_t end = line.rfind(')');
    const Strings fields = split(line.substr(end + 1), " ");
    if (end == std::string_view::npos || fields.size() < 2) {
        return {};
    }
    return {static_cast<pid_t>(parse_number(fields[1]).value_or(0)),
            std::string(line.substr(start + 1, end - start - 1))};
}

Fd watch_process(pid_t pid) {
    return Fd(static_cast<int>(::syscall(sys_pidfd_open, pid, 0)));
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

const char* gssapi_library() {
    return "libgssapi_krb5.so.2";
}

} // namespace proto::os
