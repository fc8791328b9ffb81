#pragma once

#include "client/config/command_line.hpp"

/// Turns what is particular to Ansible's calls into plain fields of a request. Our plugin says some of it
/// through the environment (client/ansible/ssh_broker/calls.py). Any other call is left as it is.
namespace client {

void adapt_to_ansible(CommandLine& line);

/// For a target that is known to be Ansible's.
void adapt_target_to_ansible(proto::Target& target);

/// The plugin runs a user's own ssh_executable to learn whether it ends up here, and with which arguments.
bool describe_call_if_asked(const proto::Strings& arguments);

/// A failure's text. If it is an unknown host key, and the host has that name, it says how to accept it.
std::string advice_for_play(const proto::Failure& failure, const std::string& inventory_name);
/// The same, for the host of the task that has called us, if one has.
std::string explain_to_ansible(const proto::Failure& failure);

/// It takes our lines about the queue out of them.
bool plugin_reads_errors();

/// The exit status by which the hub of `--fast` learns that a host can have no worker.
constexpr int no_worker_status = 254;

} // namespace client
