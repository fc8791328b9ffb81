#pragma once

#include "proto/base/text.hpp"

namespace broker {

/// A few files of whole lines, of which the oldest makes room. Several daemons may append at once.
class AuditFile {
public:
    /// `paths` has the newest first.
    AuditFile(proto::Strings paths, std::uint64_t total_bytes)
        : paths_(std::move(paths)), part_bytes_(total_bytes / paths_.size()) {}

    /// `lines` end in a newline. Fails if they were not all written, and what was then spoils no other line.
    void append(std::string lines) const;

private:
    void rotate(int full) const;

    proto::Strings paths_;
    std::uint64_t part_bytes_;
};

} // namespace broker
