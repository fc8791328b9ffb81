#pragma once

#include "broker/caller/caller.hpp"
#include "broker/pool/pool.hpp"

/// The requests about one route that run nothing on it. They are served on its executor.
namespace broker {

/// `broker login`.
Task<proto::LoggedIn> log_in_now(Pool& pool, std::shared_ptr<Caller> caller, Route& route,
                                 const proto::Login& request);

/// `ssh -O`. It never connects, prompts, or forgets a password.
Task<proto::ControlDone> control(std::shared_ptr<Caller> caller, Route& route, const proto::Control& request);

} // namespace broker
