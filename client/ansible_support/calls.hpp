#pragma once

#include "proto/messages.hpp"

/// Turns what is particular to Ansible's calls into plain fields of a request. Our plugin says some of it
/// through the environment (client/ansible/ssh_broker/calls.py). Any other call is left as it is.
namespace client {

void adapt_target_to_ansible(proto::Target& target);
void adapt_run_to_ansible(proto::Run& request);

/// Under `broker with`, Ansible's sftp and scp are ours too, and so need no master.
bool ansibles_copies_are_ours();

/// The exit status by which the hub of `--fast` learns that a host can have no worker.
constexpr int no_worker_status = 254;

} // namespace client
