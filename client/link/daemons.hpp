#pragma once

#include "client/link/daemon_link.hpp"
#include "proto/status.hpp"

#include <functional>
#include <sys/types.h>

/// One BROKER_SOCKET can have several daemons: one for each version of the protocol, and those that were
/// stopped and are finishing their commands.
namespace client {

/// Where a client of this version goes when an older daemon has the socket itself.
std::string side_socket(std::uint32_t version);

/// The socket, and each side socket that is or was in use.
proto::Strings daemon_sockets();

using OnReply = std::function<void(DaemonLink&)>;

/// Puts a request to every running daemon, and passes each link to `on_reply`. A daemon that fails does not
/// keep it from the others; the first failure is thrown at the end.
void ask_every_daemon(const std::string& request, const OnReply& on_reply);

/// The same for the daemons that `broker restart` has replaced and that are finishing their commands,
/// whatever they answer.
void tell_predecessors(const std::string& request);

/// A daemon that was stopped and still has commands running, so that only a signal reaches it.
std::optional<pid_t> finishing_daemon();

/// Lines that tell the user of such a daemon, or none.
std::string finishing_note();

/// How a running daemon differs from the one that is installed beside this client.
struct Mismatch {
    std::string what;
    std::string advice;
};
std::optional<Mismatch> mismatch_with(const proto::Status& daemon);

} // namespace client
