#pragma once

#include "client/config/destination.hpp"
#include "client/mux/claim.hpp"

/// A script names a master once, and from then on gives only its socket.
namespace client {

/// Whether the call is a tool's that pools connections by itself, as Ansible does: it names a time to
/// persist, or is ready to be a master. Such a call never goes by the socket alone, as the tool's path may
/// stand for a host behind two different bastions.
bool is_pooling_call(const Options& command_line);

/// Like occupant_of(), but a helper whose master's connection has gone is sent away first.
Occupant living_occupant_of(const std::string& path);

/// If the call means the master at its ControlPath, makes the request that master's, and says so. Fails with
/// Cause::needs_openssh if it means one of OpenSSH's own.
bool follow_master(const Given& given, const Options& all, proto::Run& request);
bool follow_master(const Options& command_line, const Options& all, proto::Control& request);

} // namespace client
