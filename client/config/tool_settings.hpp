#pragma once

#include "proto/base/text.hpp"

/// The settings that point other tools at the broker.
namespace client {

/// It holds links named ssh, sftp and scp. synchronize takes ssh from PATH and from nowhere else.
std::string tool_folder();

/// The folder of our Ansible plugins of a kind, such as "vars".
std::string plugin_folder(std::string_view kind);

/// All but PATH.
std::vector<std::pair<std::string, std::string>> tool_variables();

/// Sets those, and PATH, in this process.
void point_tools_at_broker();

} // namespace client
