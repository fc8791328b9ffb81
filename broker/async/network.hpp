#pragma once

#include "broker/async/task.hpp"
#include "proto/base/fd.hpp"
#include "proto/messages.hpp"

namespace broker {

struct DialOptions {
    proto::Family family = proto::Family::any;
    std::string bind_address;
    Duration timeout = 60s; ///< for the name lookup, and then for each address
};

/// Connects to a TCP port or a Unix socket. Fails with Cause::unreachable, in OpenSSH's words.
Task<proto::Fd> connect_to(proto::Socket destination, DialOptions options);

/// Listens on every address that the host has, or on all for an empty one. Fails if none can be bound.
Task<std::vector<proto::Fd>> listen_tcp(proto::Socket place);

/// The next connection. Waits out a shortage of descriptors.
Task<proto::Fd> accept_from(int listener);

/// A TCP socket's peer, in numbers. Empty for other sockets.
proto::Socket peer_of(int socket);

} // namespace broker
