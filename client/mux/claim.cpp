#include "client/mux/claim.hpp"

#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace client {
namespace {

constexpr std::chrono::seconds answer_timeout{2};
/// A helper that we have just started is sure to answer, but a burst of calls may keep it from a core.
constexpr std::chrono::seconds start_timeout{20};

using Kind = Occupant::Kind;

/// With no claim, it only listens.
Occupant greet(const std::string& path, const std::string& claim, proto::Fd& socket,
               std::chrono::seconds timeout = answer_timeout) {
    socket = proto::os::connect_unix(path, proto::os::Blocking::no);
    if (!socket) {
        return {errno == ENOENT || errno == ECONNREFUSED ? Kind::nobody : Kind::other};
    }
    proto::own_peer(socket.get());
    ::fcntl(socket.get(), F_SETFL, 0);
    mux::set_timeout(socket.get(), timeout);
    if (!claim.empty()) {
        mux::send_hello(socket.get(), claim);
    }
    errno = 0;
    const auto hello = mux::receive(socket.get());
    if (!hello) {
        return {errno == EAGAIN ? Kind::other : Kind::nobody}; // or a helper that was just leaving
    }
    if (mux::is_other_release(*hello)) {
        return {Kind::helper_of_other_version};
    }
    const auto in_force = mux::read_hello(*hello);
    if (!in_force) {
        return {Kind::other};
    }
    return {Kind::helper,
            in_force->empty() ? std::nullopt : std::optional(proto::decode<mux::Claim>(*in_force))};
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

/// Says whether a helper is there.
bool tell_helper(const std::string& path, const mux::Claim& claim) {
    try {
        proto::Fd socket;
        const Occupant occupant = path.empty() ? Occupant() : greet(path, proto::encode(claim), socket);
        if (claim.is_release && occupant.claim) {
            mux::receive(socket.get()); // until it has removed its socket and left
        }
        return occupant.kind == Kind::helper;
    } catch (const proto::Failure&) {
        return false;
    }
}

} // namespace

Occupant occupant_of(const std::string& path) {
    try {
        proto::Fd socket;
        return path.empty() || path.size() >= sizeof sockaddr_un::sun_path ? Occupant()
                                                                           : greet(path, "", socket);
    } catch (const proto::Failure&) {
        return {};
    }
}

bool wants_master(const Options& command_line, const proto::Run& request, const Options& options,
                  bool copies_need_master) {
    const std::string& path = request.control_path;
    if (path.empty() || path.size() >= sizeof sockaddr_un::sun_path || !request.target.reuse) {
        return false;
    }
    const bool is_automatic = options.text("ControlMaster") == "auto" && command_line.is_set("ControlPath");
    return options.on("ControlMaster") ||
           (is_automatic && (copies_need_master || occupant_of(path).kind == Kind::helper));
}

proto::Fd claim_control_path(const proto::Run& request, const Options& options) {
    const std::string& path = request.control_path;
    const bool for_ever = options.on("ControlPersist") || options.text("ControlPersist") == "0";
    proto::Target target = request.target;
    target.brings_password = false; // the helper cannot ask for it
    const std::string claim = proto::encode(mux::Claim{
        target,
        for_ever ? std::nullopt : std::optional(std::chrono::seconds(options.number("ControlPersist"))),
        options.on("ControlMaster"), false, request.forwards});
    try {
        proto::Fd socket;
        Kind occupant = greet(path, claim, socket).kind;
        if (occupant == Kind::helper_of_other_version) {
            ::unlink(path.c_str()); // it can no longer reach the daemon
            occupant = Kind::nobody;
        }
        if (occupant == Kind::nobody) {
            start_helper(path);
            occupant = greet(path, claim, socket, start_timeout).kind;
        }
        return occupant == Kind::helper ? std::move(socket) : proto::Fd();
    } catch (const proto::Failure&) {
        return {};
    }
}

bool contest_control_path(const std::string& path) {
    return tell_helper(path, {.persist = std::chrono::minutes(1)});
}

void release_control_path(const std::string& path, const proto::Target& target) {
    tell_helper(path, {.target = target, .persist = std::chrono::seconds(0), .is_release = true});
}

} // namespace client
