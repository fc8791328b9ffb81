#pragma once

#include "broker/async/task.hpp"
#include "proto/text.hpp"

/// A client of ssh-agent. A touch or a confirmation can take a while, and blocks nobody else.
namespace broker {

/// The keys and certificates that the agent holds. Fails if it cannot be reached or makes no sense.
Task<proto::Strings> agent_keys(std::string socket);

/// The signature blob. Fails if the agent refuses.
Task<std::string> agent_sign(std::string socket, std::string key, std::string algorithm, std::string data);

} // namespace broker
