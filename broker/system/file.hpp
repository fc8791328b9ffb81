#pragma once

#include <optional>
#include <string>

namespace broker {

struct File {
    std::string contents;
    unsigned mode = 0;
    bool ours = false;
};

/// A whole regular file, or nothing if there is none. A device such as /dev/null reads as empty, and
/// nothing blocks. Fails if it cannot be read or is over `max_bytes`.
std::optional<File> read_file(const std::string& path, std::size_t max_bytes);

/// Text that changes whenever the file does.
std::string file_stamp(const std::string& path);

} // namespace broker
