#pragma once

#include "proto/base/os.hpp"

#include <string>

/// Where client and daemon meet. Both must agree on every detail here.
namespace proto {

/// A variable's value, or nothing if it is unset.
std::string environment(const char* name);

/// BROKER_SOCKET or its default, absolute.
std::string socket_path();

/// BROKER_CONFIG or its default, absolute.
std::string settings_path();

/// The audit log's files in the user's state folder, the newest first. They need not exist.
Strings audit_paths();

inline std::string log_path(const std::string& socket) {
    return socket + ".log";
}

/// A client holds a flock on it while it starts or replaces a daemon.
inline std::string lock_path(const std::string& socket) {
    return socket + ".lock";
}

/// A daemon that was stopped or replaced listens at this, with its pid appended, while its commands finish.
inline std::string finishing_prefix(const std::string& socket) {
    return socket + ".old";
}

/// Fails unless the socket's folder is missing, or is the user's own with mode 0700. Says whether it exists.
bool check_socket_folder(const std::string& socket);

/// Creates the socket's folder if need be, and checks it.
void make_socket_folder(const std::string& socket);

/// The process at the other end of a Unix socket. Fails if it belongs to another user.
unsigned own_peer(int socket);

} // namespace proto
