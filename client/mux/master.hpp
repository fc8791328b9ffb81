#pragma once

#include "client/config/destination.hpp"
#include "client/mux/claim.hpp"

/// A script names a master once, and from then on gives only its socket.
namespace client {

/// Ansible's calls never go by the socket alone, as one path of its may stand for a host behind two different
/// bastions. Each names a time to persist, and is usually ready to be a master.
bool may_be_ansibles(const Options& command_line);

/// Like occupant_of(), but a helper whose master's connection has gone is sent away first.
Occupant living_occupant_of(const std::string& path);

/// If the call means the master at its ControlPath, makes the request that master's, and says so. Fails with
/// Cause::needs_openssh if it means one of OpenSSH's own.
bool follow_master(const Options& command_line, const Options& all, proto::Run& request);
bool follow_master(const Options& command_line, const Options& all, proto::Control& request);

} // namespace client
