#pragma once

#include "proto/base/fd.hpp"
#include "proto/base/text.hpp"

#include <array>
#include <csignal>
#include <functional>
#include <memory>
#include <poll.h>
#include <span>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

/// All that the programs need from the operating system beyond plain POSIX calls. Only the os_*.cpp files
/// name a system. Every descriptor made here is closed on exec. Unless a function says otherwise, it gives an
/// empty descriptor, or false, and sets errno when it fails.
namespace proto::os {

enum class Blocking : std::uint8_t { yes, no };

// Sockets and pipes

Fd stream_socket(int family, Blocking blocking);
Fd accept(int listener);
/// These two fail with a Failure. A pipe's reading end comes first.
std::pair<Fd, Fd> make_pipe();
std::pair<Fd, Fd> socket_pair();

/// Another name for a file or folder that exists, short enough for a socket's address. Empty if there is
/// none.
struct ShortPath {
    std::string text;
    std::shared_ptr<void> keeper; ///< the name works while this is held
};
ShortPath short_path_to(const std::string& path);

/// Connects to a Unix socket at a path of any length.
Fd connect_unix(const std::string& path, Blocking blocking = Blocking::yes);
/// Listens, without blocking, at a path of any length, which must not exist. The name appears only once it
/// is listening.
Fd listen_unix(const std::string& path, unsigned mode);

struct Peer {
    unsigned uid = 0;
    unsigned pid = 0;
};
std::optional<Peer> peer_of(int unix_socket);

/// A descriptor that was sent along with one byte.
Fd receive_descriptor(int unix_socket);

/// Has a connected TCP socket outlast an outage of half an hour, and try again often during it, as far as the
/// system allows.
void outlast_outages(int fd);

/// What was written to a socket and has not been acknowledged. 0 for anything else.
std::size_t unacknowledged_bytes(int fd);

/// poll(2), for descriptors that may be terminals or other devices, which macOS's cannot wait for.
int poll(std::span<pollfd> wanted, int timeout_ms);

/// The poll() event for a peer that has closed its end, and that sends nothing before.
short hang_up_event();

/// The same pipe for writing, not blocking, with flags of its own.
Fd reopen_pipe(int fd);
/// Lets a pipe hold at least this much. Harmless on anything else.
void widen_pipe(int fd, int bytes);

// Processes

/// The running program's own file, even if an upgrade has replaced it since.
std::string own_executable();
bool is_own_executable(const std::string& path);

struct Process {
    pid_t parent = 0;
    std::string name; ///< cut to about 15 bytes
};
/// Empty if it has gone, or is hidden.
Process describe_process(pid_t pid);

/// Each as NAME=value.
Strings environment_variables();

struct Spawn {
    Strings arguments; ///< the first is the program's path
    Strings environment;
    std::string directory;                   ///< ignored if it cannot be entered
    std::array<int, 3> standard{-1, -1, -1}; ///< -1 for /dev/null
};
/// Starts a program in a session of its own, with default signals and no other descriptor. Fails with a
/// Failure.
pid_t spawn(Spawn setup);

void close_descriptors_from(int first);
/// The same with a system call for each, for where there is no better way.
void close_each_descriptor_from(int first);

/// Succeeds only if nobody else has the file open, and then holds up whoever opens it until `fd` is closed.
/// The process must ignore SIGIO.
bool try_lease(int fd);

/// Becomes readable when the process has exited.
Fd watch_process(pid_t pid);

/// Until `undo` is called, these signals only make `fd` readable. Any not taken by then have their usual
/// effect.
struct SignalWatch {
    Fd fd;
    std::function<void()> undo;
};
SignalWatch watch_signals(const std::vector<int>& numbers);
/// The next of them, or 0.
int take_signal(int watcher);

/// The name to give dlopen().
const char* gssapi_library();

// Memory

/// Keeps this process out of core files and away from debuggers.
void forbid_inspection();
void exclude_from_core_files(void* pages, std::size_t size);
/// Zeroes memory, whatever the optimiser thinks.
void wipe(void* bytes, std::size_t size);
/// Has the allocator keep freed blocks up to `block_bytes`, and `total_bytes` in all, instead of giving them
/// back with a system call each.
void keep_freed_memory(int block_bytes, int total_bytes);

// Time and terminals

/// Monotonic, and it counts a laptop's sleep.
std::chrono::nanoseconds time_since_boot();
/// When a file's content or attributes last changed, since 1970.
std::chrono::nanoseconds change_time(const struct stat& file);

/// The termios flags for terminals that have only capitals, or 0 where they are gone.
struct CapitalsFlags {
    tcflag_t input = 0;
    tcflag_t local = 0;
    tcflag_t output = 0;
};
CapitalsFlags capitals_flags();

} // namespace proto::os
