#pragma once

#include "client/config/options.hpp"
#include "client/mux/protocol.hpp"

namespace client {

/// What answers at a ControlPath.
struct Occupant {
    enum class Kind : std::uint8_t { nobody, helper, helper_of_other_version, other };
    Kind kind = Kind::nobody;
    std::optional<mux::Claim> claim; ///< a helper's, unless two routes contest the path
};

/// Never fails.
Occupant occupant_of(const std::string& path);

/// Whether the call asks for a master at its ControlPath, and would have a use for one. If the caller's sftp
/// and scp are ours, `ControlMaster=auto` would only leave a process for every host.
bool wants_master(const Options& command_line, const proto::Run& request, const Options& options,
                  bool copies_need_master);

/// Makes sure that a helper answers at a master's ControlPath for this route, so that later calls and stock
/// sftp and scp find it. The helper stays while the result is held, and for ControlPersist after that. It
/// never fails.
proto::Fd claim_control_path(const proto::Run& request, const Options& options);

/// For a call that the pool does not serve. The path may stand for another host than the helper's, so any
/// helper there must refuse sessions from now on. Says whether there is one.
bool contest_control_path(const std::string& path);

/// For `-O exit`: any helper there leaves. If two routes contest the path, it waits until nobody is using it.
void release_control_path(const std::string& path, const proto::Target& target);

} // namespace client
