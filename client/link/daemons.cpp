#include "client/link/daemons.hpp"

#include "client/link/start.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

#include <filesystem>

namespace client {
namespace {

/// Each round starts or replaces a daemon, which another client may stop again.
constexpr int max_rounds = 10;

enum class Start : std::uint8_t { if_needed, never };

std::optional<DaemonLink> reach(const std::string& request, std::uint32_t verbosity, Start start,
                                std::chrono::seconds timeout) {
    const std::string socket = proto::socket_path();
    for (int round = 0; round < max_rounds; ++round) {
        auto link = DaemonLink::greet(socket, {.verbosity = verbosity}, request, timeout);
        if (link ? link->daemon().version == proto::protocol_version : start == Start::never) {
            return link;
        }
        link ? replace_daemon(socket) : start_daemon(socket);
    }
    proto::fail("the daemon at ", socket, " keeps leaving; see ", proto::log_path(socket));
}

} // namespace

DaemonLink call_daemon(const std::string& request, std::uint32_t verbosity, std::chrono::seconds timeout) {
    auto link = reach(request, verbosity, Start::if_needed, std::max(timeout, DaemonLink::min_timeout));
    if (!link) {
        DaemonLink::fail_lost();
    }
    return std::move(*link);
}

std::optional<DaemonLink> call_running_daemon(const std::string& request) {
    return reach(request, 0, Start::never, DaemonLink::min_timeout);
}

std::optional<DaemonLink> call_any_version(const std::string& socket, const std::string& request) {
    const auto daemon = DaemonLink::identify(socket);
    return daemon ? DaemonLink::greet(socket, {daemon->version}, request) : std::nullopt;
}

proto::Strings finishing_sockets() {
    const std::filesystem::path socket = proto::socket_path();
    const std::string prefix = proto::finishing_prefix(socket);
    proto::Strings found;
    if (proto::check_socket_folder(socket)) {
        for (const auto& entry : std::filesystem::directory_iterator(socket.parent_path())) {
            if (const std::string path = entry.path();
                path.starts_with(prefix) && proto::parse_number(path.substr(prefix.size()))) {
                found.push_back(path);
            }
        }
    }
    return found;
}

void tell_finishing_daemons(const std::string& request, proto::Stop otherwise) {
    for (const std::string& socket : finishing_sockets()) {
        auto link = DaemonLink::greet(socket, {}, request);
        if (link && link->daemon().version != proto::protocol_version) {
            link = call_any_version(socket, proto::to_frame(otherwise));
        }
        if (link) {
            link->await_frame();
        }
    }
}

std::string finishing_note() {
    for (const std::string& socket : finishing_sockets()) {
        if (const auto daemon = DaemonLink::identify(socket)) {
            return proto::cat("A stopped daemon (pid ", daemon->pid,
                              ") is finishing its commands.\n`broker stop --force` cuts them.\n");
        }
    }
    return "";
}

std::optional<Mismatch> mismatch_with(const proto::Status& daemon) {
    const std::string stop =
        "`broker stop` lets running commands finish, and the next call starts the installed one";
    if (daemon.exe != beside_us("brokerd")) {
        return Mismatch{proto::cat("the running daemon is ", daemon.exe, ", and not ", beside_us("brokerd")),
                        stop};
    }
    if (daemon.was_replaced) {
        return Mismatch{"the running daemon is not the installed one", "`broker restart` switches to that"};
    }
    return std::nullopt;
}

} // namespace client
