#pragma once

#include "broker/pool/route.hpp"

/// What `broker status` shows of a route.
namespace broker {

/// Until its login expires, if it ever does.
std::optional<std::chrono::seconds> time_left(Route& route);

void describe_route(Route& route, proto::Status& status, bool whole_commands);

} // namespace broker
