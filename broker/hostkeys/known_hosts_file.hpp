#pragma once

#include "proto/base/text.hpp"

/// Changes to a known_hosts file, which OpenSSH and others may be writing at the same time, with no lock.
/// Each fails if it cannot be done.
namespace broker {

/// Empty if there is no such file.
std::string read_known_hosts(const std::string& path);

/// Gives what it wrote, which starts with a line end if the file lacked one.
std::string append_line(const std::string& path, const std::string& line);

/// Takes out the lines that give `name` one of these keys. No fault at any moment harms another line: either
/// a whole new file takes the old one's place, or one byte makes each line a comment.
void remove_lines(const std::string& path, const std::string& name, const proto::Strings& keys);

} // namespace broker
