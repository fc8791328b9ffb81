#pragma once

#include "broker/pool/pool.hpp"

/// Finding a route by what is held, where a caller usually says how to reach its host.
namespace broker {

/// How the login of the route with that number reached its host, for a caller who will answer no prompt.
/// Nothing if it is no longer held.
Task<std::optional<proto::Target>> held_target(const Pool& pool, std::uint64_t route, proto::Target callers);

/// A call that cannot get in may have left out the `-J` or the user with which its host is held, or may have
/// used an inventory's name. If so, the failure is made to say what is held. For the route's executor.
proto::Failure naming_held_routes(const proto::Failure& failure, const Pool& pool, const Route& route,
                                  const proto::Target& target);

} // namespace broker
