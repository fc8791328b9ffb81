#pragma once

#include "broker/ssh/channel.hpp"
#include "proto/messages.hpp"

/// The requests of a session channel (RFC 4254 section 6). Those that want a reply give its number, for
/// Channel::reply().
namespace broker {

std::size_t request_exec(Channel& session, std::string_view command);
std::size_t request_shell(Channel& session);
std::size_t request_subsystem(Channel& session, std::string_view name);
std::size_t request_terminal(Channel& session, const proto::Terminal& terminal);

/// Each is NAME=value. As in OpenSSH, a refusal goes unnoticed.
void send_variables(Channel& session, const proto::Strings& variables);
void send_window_size(Channel& session, const proto::WindowSize& size);
void send_agent_request(Channel& session);
/// Tells an OpenSSH server that nobody reads the command's output any more.
void send_end_of_write(Channel& session);

} // namespace broker
