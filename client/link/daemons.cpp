#include "client/link/daemons.hpp"

#include "client/system/process.hpp"
#include "proto/base/locations.hpp"
#include "proto/base/text.hpp"

#include <fcntl.h>
#include <filesystem>

namespace client {
namespace {

proto::Strings files_beside_socket() {
    const std::string socket = proto::socket_path();
    proto::Strings paths;
    if (proto::check_socket_folder(socket)) {
        for (const auto& entry :
             std::filesystem::directory_iterator(socket.substr(0, socket.rfind('/') + 1))) {
            paths.push_back(entry.path());
        }
    }
    return paths;
}

proto::Strings predecessor_sockets() {
    const proto::Strings files = files_beside_socket();
    proto::Strings found;
    for (const std::string& socket : daemon_sockets()) {
        const std::string prefix = proto::predecessor_prefix(socket);
        std::ranges::copy_if(files, std::back_inserter(found), [&](const std::string& path) {
            return path.starts_with(prefix) && proto::parse_number(path.substr(prefix.size()));
        });
    }
    return found;
}

void ask_each(const proto::Strings& sockets, const std::string& request, const OnReply& on_reply) {
    std::exception_ptr first_failure;
    for (const auto& socket : sockets) {
        try {
            if (auto link = DaemonLink::open_any_version(socket, request)) {
                on_reply(*link);
            }
        } catch (const proto::Failure&) {
            first_failure = first_failure ? first_failure : std::current_exception();
        }
    }
    if (first_failure) {
        std::rethrow_exception(first_failure);
    }
}

} // namespace

std::string side_socket(std::uint32_t version) {
    return proto::cat(proto::socket_path(), ".v", version);
}

proto::Strings daemon_sockets() {
    const std::string socket = proto::socket_path();
    if (!proto::check_socket_folder(socket)) {
        return {};
    }
    const std::string prefix = socket + ".v";
    proto::Strings sockets{socket};
    for (const std::string& path : files_beside_socket()) {
        // A daemon that is finishing has left only its lock.
        const std::string side = path.substr(0, path.find('.', prefix.size()));
        if (side.starts_with(prefix) && proto::parse_number(side.substr(prefix.size())) &&
            !proto::has(sockets, side)) {
            sockets.push_back(side);
        }
    }
    return sockets;
}

void ask_every_daemon(const std::string& request, const OnReply& on_reply) {
    ask_each(daemon_sockets(), request, on_reply);
}

void tell_predecessors(const std::string& request) {
    ask_each(predecessor_sockets(), request, [](DaemonLink& link) { link.await_frame(); });
}

std::optional<pid_t> finishing_daemon() {
    for (const auto& socket : daemon_sockets()) {
        const proto::Fd file(::open(proto::lock_path(socket).c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
        struct flock lock{.l_type = F_WRLCK};
        if (::fcntl(file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid > 0) {
            return lock.l_pid;
        }
    }
    return std::nullopt;
}

std::string finishing_note() {
    const auto pid = finishing_daemon();
    return pid ? proto::cat("A stopped daemon (pid ", *pid,
                            ") is finishing its commands.\n`broker stop --force` cuts them.\n")
               : "";
}

std::optional<Mismatch> mismatch_with(const proto::Status& daemon) {
    const std::string stop =
        "`broker stop` lets running commands finish, and the next call starts the installed one";
    if (daemon.exe != beside_us("brokerd")) {
        return Mismatch{proto::cat("the running daemon is ", daemon.exe, ", and not ", beside_us("brokerd")),
                        stop};
    }
    if (daemon.was_replaced.value_or(true)) {
        return Mismatch{"the running daemon is not the installed one",
                        daemon.was_replaced ? "`broker restart` switches to that" : stop};
    }
    return std::nullopt;
}

} // namespace client
