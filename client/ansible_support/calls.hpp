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

/// It takes our lines about the queue out of them.
bool plugin_reads_errors();

/// The exit status by which the hub of `--fast` learns that a host can have no worker.
constexpr int no_worker_status = 254;

} // namespace client
