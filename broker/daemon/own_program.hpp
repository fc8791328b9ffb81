#pragma once

#include "proto/base/file.hpp"
#include "proto/base/os.hpp"

namespace broker {

/// The file that this daemon started from, and what has become of it.
class OwnProgram {
public:
    OwnProgram();

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool was_replaced() const { return proto::FileStamp::of(path_) != stamp_; }

    /// Fails unless what is at the path now may be trusted with our secrets.
    void check_trustworthy() const;

private:
    std::string path_ = proto::os::own_executable();
    proto::FileStamp stamp_ = proto::FileStamp::of(path_);
    uid_t owner_ = 0;
    gid_t group_ = 0;
};

} // namespace broker
