#pragma once

#include "proto/target.hpp"

/// What our Ansible plugin says, through the environment, about the calls that a task makes.
namespace client {

enum class Purpose : std::uint8_t {
    ordinary,
    without_shims, ///< gathering facts, or a copy that must go directly
    worker,        ///< of `--fast`
};

Purpose ansible_purpose();

/// Whether the call is a delegated synchronize's. Every target's task comes to the source at once, and it
/// should still see one login.
bool ansible_prefers_to_queue();

/// The inventory's name for the host that was typed so. Empty if it is not the task's host.
std::string inventory_name_of(const std::string& typed);

/// Ansible's own agent, and the public half of an `ansible_private_key`, are in a folder that lasts one run.
/// This gives Identity::lasting_name for an identity that uses them, and is empty for any other.
std::string name_across_ansible_runs(const proto::Identity& identity);

/// Whether `NAME=value` is one of those variables, which a ProxyCommand's own calls must not see.
bool is_ansible_call_variable(std::string_view entry);

} // namespace client
