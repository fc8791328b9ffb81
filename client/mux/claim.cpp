#include "client/mux/claim.hpp"

#include "client/mux/protocol.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace client {
namespace {

constexpr std::chrono::seconds timeout{2};

enum class Occupant : std::uint8_t { nobody, helper, other };

Occupant greet(const std::string& path, const std::string& claim, proto::Fd& socket) {
    socket = proto::os::connect_unix(path, proto::os::Blocking::no);
    if (!socket) {
        return errno == ENOENT || errno == ECONNREFUSED ? Occupant::nobody : Occupant::other;
    }
    proto::own_peer(socket.get());
    ::fcntl(socket.get(), F_SETFL, 0);
    mux::set_timeout(socket.get(), timeout);
    mux::send_hello(socket.get(), claim);
    errno = 0;
    const auto hello = mux::receive(socket.get());
    if (!hello) {
        return errno == EAGAIN ? Occupant::other : Occupant::nobody; // or a helper that was just leaving
    }
    return mux::read_hello(*hello) ? Occupant::helper : Occupant::other;
}

void start_helper(const std::string& path) {
    const proto::Fd folder(
        ::open(path.substr(0, path.rfind('/') + 1).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder || ::flock(folder.get(), LOCK_EX) != 0) {
        return;
    }
    if (struct stat old{}; ::lstat(path.c_str(), &old) == 0 && S_ISSOCK(old.st_mode) &&
                           !proto::os::connect_unix(path, proto::os::Blocking::no) && errno == ECONNREFUSED) {
        ::unlink(path.c_str());
    }
    const proto::Fd listener = proto::os::listen_unix(path, 0600);
    ::flock(folder.get(), LOCK_UN);
    if (listener) {
        const std::string socket = proto::socket_path();
        run_detached({proto::os::own_executable(), "control-path", path}, listener.get(), STDIN_FILENO,
                     [&] { ::setenv("BROKER_SOCKET", socket.c_str(), 1); });
    }
}

/// Under `broker with`, Ansible's copies are ours too, and need no master. Its `ControlMaster=auto` would
/// otherwise leave a process for every host.
bool copies_are_ours() {
    return proto::environment("ANSIBLE_SFTP_EXECUTABLE").ends_with("/broker-sftp") &&
           proto::environment("ANSIBLE_SCP_EXECUTABLE").ends_with("/broker-scp");
}

/// Says whether a helper is there.
bool tell_helper(const std::string& path, const mux::Claim& claim) {
    try {
        proto::Fd socket;
        return !path.empty() && greet(path, proto::encode(claim), socket) == Occupant::helper;
    } catch (const proto::Failure&) {
        return false;
    }
}

} // namespace

proto::Fd claim_control_path(const Options& command_line, const proto::Run& request, const Options& options) {
    const std::string master = command_line.text("ControlMaster");
    const std::string& path = request.control_path;
    if (!request.target.reuse) {
        contest_control_path(path);
    }
    if ((master != "auto" && master != "yes") || !command_line.is_set("ControlPath") || path.empty() ||
        path.size() >= sizeof sockaddr_un::sun_path || !request.target.reuse) {
        return {};
    }
    const bool for_ever = options.on("ControlPersist") || options.text("ControlPersist") == "0";
    const std::string claim = proto::encode(mux::Claim{
        request.target,
        for_ever ? std::nullopt : std::optional(std::chrono::seconds(options.number("ControlPersist")))});
    try {
        proto::Fd socket;
        Occupant occupant = greet(path, claim, socket);
        if (occupant == Occupant::nobody && (master == "yes" || !copies_are_ours())) {
            start_helper(path);
            occupant = greet(path, claim, socket);
        }
        return occupant == Occupant::helper ? std::move(socket) : proto::Fd();
    } catch (const proto::Failure&) {
        return {};
    }
}

bool contest_control_path(const std::string& path) {
    return tell_helper(path, {.persist = std::chrono::minutes(1)});
}

void release_control_path(const std::string& path, const proto::Target& target) {
    tell_helper(path, {target, std::chrono::seconds(0)});
}

} // namespace client
