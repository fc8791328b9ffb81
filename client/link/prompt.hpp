#pragma once

#include "client/link/reporter.hpp"

namespace client {

/// Asks on /dev/tty or through SSH_ASKPASS, by OpenSSH's rules. Nothing if nobody can be asked.
std::optional<std::string> ask_person(const proto::Prompt& prompt, const Reporter& reporter);

/// sshpass and Ansible's askpass answer any prompt with the target's password. Neither leaves stderr on the
/// controlling terminal, so that is how we know that a person is there.
bool person_is_watching();

} // namespace client
