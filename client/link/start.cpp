#include "client/link/start.hpp"

#include "client/link/daemon_link.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/file.hpp"
#include "proto/base/locations.hpp"

#include <fcntl.h>
#include <sys/file.h>

namespace client {
namespace {

/// Longer than a daemon gives its successor.
constexpr std::chrono::seconds hand_over_timeout{15};

proto::Fd take_lock(const std::string& socket) {
    proto::make_socket_folder(socket);
    proto::Fd lock(::open(proto::lock_path(socket).c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!lock || ::flock(lock.get(), LOCK_EX) != 0) {
        proto::fail_errno("cannot lock ", proto::lock_path(socket));
    }
    return lock;
}

[[noreturn]] void fail_to_replace(const proto::Welcome& daemon, const std::string& why) {
    proto::fail(proto::Cause::needs_openssh, "the running daemon is brokerd ", daemon.release,
                ", this client is " BROKER_RELEASE ", and ", why);
}

/// Gives the successor's pid, or 0 if the daemon has gone.
std::uint32_t ask_to_hand_over(const std::string& socket, const proto::Welcome& daemon) {
    try {
        auto link = DaemonLink::greet(socket, {daemon.version}, proto::to_frame(proto::Restart()));
        const auto answer = link ? link->await_frame_for(hand_over_timeout) : std::nullopt;
        return answer ? DaemonLink::expect<proto::Restarted>(*answer).pid : 0;
    } catch (const proto::Failure& failure) {
        fail_to_replace(daemon, proto::cat("it cannot hand over (", failure.what(),
                                           "); failing that, `broker stop` ends it and forgets its logins"));
    }
}

/// A daemon starts its successor from its own path, where an old program may still be. So the lock file names
/// the last successor, and until another program is installed, no call has it log in everywhere again in
/// vain.
std::string note_of_attempt(std::uint32_t successor) {
    const auto installed = proto::FileStamp::of(beside_us("brokerd"));
    return proto::cat(successor, ' ', installed.inode, ' ', installed.changed.count());
}

} // namespace

void replace_daemon(const std::string& socket) {
    const proto::Fd lock = take_lock(socket);
    const auto found = DaemonLink::identify(socket);
    if (!found || found->version == proto::protocol_version) {
        return;
    }
    const proto::Welcome& daemon = *found;
    if (daemon.version > proto::protocol_version) {
        fail_to_replace(daemon, "they must be the same; upgrade this client, or run `broker stop`");
    }
    if (read_all(lock.get(), 128, "the lock file") == note_of_attempt(daemon.pid)) {
        fail_to_replace(daemon, "it runs from another folder; run `broker stop`");
    }
    const std::uint32_t successor = ask_to_hand_over(socket, daemon);
    if (::ftruncate(lock.get(), 0) == 0 && ::lseek(lock.get(), 0, SEEK_SET) == 0) {
        write_all(lock.get(), note_of_attempt(successor));
    }
}

void start_daemon(const std::string& socket) {
    const proto::Fd lock = take_lock(socket);
    if (proto::os::connect_unix(socket)) {
        return;
    }
    auto pipe = proto::os::make_pipe();
    const std::string settings = proto::settings_path();
    run_detached({beside_us("brokerd"), "--detach"}, pipe.second.get(), STDERR_FILENO, [&] {
        ::setenv("BROKER_SOCKET", socket.c_str(), 1);
        ::setenv("BROKER_CONFIG", settings.c_str(), 1);
    });
    pipe.second.close();
    const std::string complaint = read_all(pipe.first.get(), 1 << 16, "the daemon's complaint");
    if (!proto::os::connect_unix(socket)) {
        proto::fail(complaint.empty() ? "the daemon did not start; see " + proto::log_path(socket)
                                      : proto::trim(complaint));
    }
}

} // namespace client
