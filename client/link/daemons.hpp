#pragma once

#include "client/link/daemon_link.hpp"
#include "proto/status.hpp"

/// Reaching the daemon at BROKER_SOCKET, and those that have left it and are finishing their commands.
namespace client {

/// Sends a request, and returns once a daemon of our version has taken it up. It starts one if there is
/// none, and has an older one hand over. Fails as replace_daemon() and DaemonLink::greet() do.
DaemonLink call_daemon(const std::string& request, std::uint32_t verbosity = 0,
                       std::chrono::seconds timeout = DaemonLink::min_timeout);

/// The same, but nothing if no daemon is running.
std::optional<DaemonLink> call_running_daemon(const std::string& request);

/// Sends `stop` or `restart` to whichever daemon is at a socket. Nothing if there is none.
std::optional<DaemonLink> call_any_version(const std::string& socket, const std::string& request);

proto::Strings finishing_sockets();

/// Sends them a request that ends logins, whatever they answer. One of another version could not read it,
/// and is told to stop, so that it forgets all its secrets.
void tell_finishing_daemons(const std::string& request, proto::Stop otherwise = {});

/// Lines that tell the user of such a daemon, or none.
std::string finishing_note();

/// How a running daemon differs from the one that is installed beside this client.
struct Mismatch {
    std::string what;
    std::string advice;
};
std::optional<Mismatch> mismatch_with(const proto::Status& daemon);

} // namespace client
