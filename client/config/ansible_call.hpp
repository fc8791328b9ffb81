#pragma once

#include "proto/base/text.hpp"

/// What our Ansible plugin says, through the environment, about the calls that a task makes.
namespace client {

enum class Purpose : std::uint8_t {
    ordinary,
    facts,
    direct_copy, ///< a delegated synchronize by the source's own ssh
    carried_copy,
    worker, ///< of `--fast`
};

Purpose ansible_purpose();

/// Facts would record the shims' PATH, and a direct copy must not go through them.
inline bool goes_without_shims(Purpose purpose) {
    return purpose == Purpose::facts || purpose == Purpose::direct_copy;
}

/// Every target's task comes to the one source at once, which should still see one login.
inline bool prefers_to_queue(Purpose purpose) {
    return purpose == Purpose::direct_copy || purpose == Purpose::carried_copy;
}

/// The inventory's name for the host that was typed so. Empty if it is not the task's host.
std::string inventory_name_of(const std::string& typed);

/// Whether `NAME=value` is one of those variables, which a ProxyCommand's own calls must not see.
bool is_ansible_call_variable(std::string_view entry);

} // namespace client
