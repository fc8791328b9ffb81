#pragma once

#include "proto/base/text.hpp"

/// The settings that point other tools at the broker.
namespace client {

using Variables = std::vector<std::pair<std::string, std::string>>;

void set_variables(const Variables& variables);

/// It holds links named ssh, sftp and scp, for tools that take ssh from PATH and from nowhere else.
std::string tool_folder();

/// PATH with that folder first. But a user's own script named `ssh` may know a way to the hosts, and stays
/// ahead of it.
std::string path_with_tools();

/// Sets that in this process.
void point_tools_at_broker();

} // namespace client
