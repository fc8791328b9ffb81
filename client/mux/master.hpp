#pragma once

#include "client/config/destination.hpp"

/// A script names a master once, and from then on gives only its socket.
namespace client {

enum class Master : std::uint8_t {
    absent,    ///< nobody answers at the path
    unrelated, ///< the call goes its own way
    automatic, ///< ControlMaster=auto made it
    named,     ///< `-M` did
};

/// If the call means the master at its ControlPath, makes `target` that master's. Fails with
/// Cause::needs_openssh if it means one of OpenSSH's own.
Master follow_master(const Options& command_line, const Destination& destination, proto::Target& target);

/// The same for a session. True if it is now the master's.
bool follow_master(const Options& command_line, const Destination& destination, proto::Run& request);

} // namespace client
