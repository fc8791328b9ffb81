#pragma once

#include "proto/base/fd.hpp"

#include <chrono>
#include <optional>
#include <string>

namespace proto {

/// Like open(2), with mode 0600. It never waits for a FIFO's other end, but does wait out a lease, as another
/// daemon holds one while it rewrites known_hosts.
Fd open_file(const std::string& path, int flags);

struct File {
    std::string contents;
    unsigned mode = 0;
    bool ours = false;
};

/// A whole regular file, or nothing if there is none. A device such as /dev/null reads as empty, and
/// nothing blocks. Fails if it cannot be read or is over `max_bytes`.
std::optional<File> read_file(const std::string& path, std::size_t max_bytes);

/// What changes whenever a regular file does. All zero for anything else.
struct FileStamp {
    std::uint64_t inode = 0;
    std::uint64_t size = 0;
    std::chrono::nanoseconds changed{0};

    static FileStamp of(const std::string& path);

    /// False just after a change, when the clock is too coarse to show a second one.
    [[nodiscard]] bool is_settled() const;

    bool operator==(const FileStamp&) const = default;
};

} // namespace proto
