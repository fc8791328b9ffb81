#pragma once

#include "proto/base/text.hpp"

/// What our Ansible plugin says, through the environment, about the calls that a task makes.
namespace client {

enum class Purpose : std::uint8_t {
    ordinary,
    without_shims, ///< gathering facts, or a copy that must go directly
    carried_copy,
    worker, ///< of `--fast`
};

Purpose ansible_purpose();

/// The inventory's name for the host that was typed so. Empty if it is not the task's host.
std::string inventory_name_of(const std::string& typed);

/// Whether `NAME=value` is one of those variables, which a ProxyCommand's own calls must not see.
bool is_ansible_call_variable(std::string_view entry);

} // namespace client
