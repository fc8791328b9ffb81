#pragma once

#include "broker/pool/route.hpp"

/// What `broker restart` carries of a route from one daemon to the next.
namespace broker {

/// What it would take to make a route's connections again.
struct RestartOutlook {
    std::string route_key;
    std::string text;
    bool can_log_in_alone = false;
    bool needs_person = false;
    bool is_in_first_login = false;
    /// The route keys of the jump hosts that took a password or a code.
    proto::Strings jumps_with_secrets;
};

RestartOutlook restart_outlook(Route& route);

/// A caller is waiting or logging in, or a command is running that may yet start a copy to another host.
bool may_need_login(Route& route);

/// Nothing if it has no login to pass on.
std::optional<SavedRoute> save_route(Route& route);

/// For a new route, before the executors run. It logs in again if the saved one was connected.
void restore_route(Route& route, const SavedRoute& saved);

} // namespace broker
