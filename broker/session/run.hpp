#pragma once

#include "broker/caller/caller.hpp"
#include "broker/delegation/delegator.hpp"

namespace broker {

/// Serves an ssh call on its route's executor: a command, shell, subsystem or tunnel, with its forwards.
Task<proto::Exited> run(std::shared_ptr<Caller> caller, Route& route, const Pool& pool, Delegator& delegator,
                        const proto::Run& request);

} // namespace broker
