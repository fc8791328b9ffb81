#pragma once

#include "broker/async/stream.hpp"
#include "broker/libssh2/private_key.hpp"
#include "broker/libssh2/transport.hpp"

/// A client of ssh-agent. A touch or a confirmation can take a while, and blocks nobody else.
namespace broker {

/// The keys and certificates that the agent would use for this host. Fails if it cannot be reached or makes
/// no sense.
Task<proto::Strings> agent_keys(std::string socket, const Negotiated& session);

enum class AgentUse : std::uint8_t { login, forwarding };

/// Tells the agent which host the requests on this socket are for (session-bind@openssh.com), so that it can
/// hold a key to the hosts that `ssh-add -h` named, and a forwarded caller to less than a local one.
Task<> bind_agent(Stream& agent, const Negotiated& session, AgentUse use);

/// The signature blob. Fails if the agent refuses.
Task<std::string> agent_sign(std::string socket, const Negotiated& session, std::string key,
                             std::string algorithm, std::string data);

/// Fails if the agent refuses.
Task<> agent_add(std::string socket, ExportedKey key, proto::AgentAddition terms);

} // namespace broker
