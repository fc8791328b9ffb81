#pragma once

#include "client/config/tool_settings.hpp"

/// The settings that point Ansible at the broker.
namespace client {

/// The folder of our Ansible plugins of a kind, such as "vars".
std::string plugin_folder(std::string_view kind);

/// None names an executable, as that would override the user's own in ansible.cfg. PATH leads to ours.
Variables ansible_variables();

/// Sets those in this process, and the other tools' too, since Ansible runs them.
void point_ansible_at_broker();

/// The same as lines of ansible.cfg.
std::string ansible_cfg_lines();

/// A comment for a shell, on what else would make Ansible faster.
std::string pipelining_comment();

/// The ssh_executable that Ansible would use from this folder. Empty if none is set.
std::string configured_ssh_executable();

} // namespace client
