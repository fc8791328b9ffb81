#pragma once

#include "broker/auth/prompter.hpp"
#include "broker/hostkeys/host_key.hpp"
#include "broker/ssh/connection.hpp"

/// The parts of trusting a host that take a conversation, with the client or with the server.
namespace broker {

/// What the caller's KnownHostsCommand prints for this key, or before the key is known. Empty if there is no
/// such command. Fails if the command does.
Task<std::string> run_known_hosts_command(Prompter& caller, const HostKeyCheck& check, std::string key = "");

/// UpdateHostKeys, just after a login to a host whose key the caller's own files vouch for. `name` is the
/// host's in those. It reports problems to the caller, and does not fail.
Task<> update_host_keys(Connection& connection, const proto::Host& host, const std::string& name,
                        Prompter& caller, KnownHostsCache& files);

} // namespace broker
