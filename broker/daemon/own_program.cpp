#include "broker/daemon/own_program.hpp"

#include "proto/base/failure.hpp"

#include <filesystem>

namespace broker {

OwnProgram::OwnProgram() {
    if (struct stat file{}; ::stat(path_.c_str(), &file) == 0) {
        owner_ = file.st_uid;
        group_ = file.st_gid;
    }
}

/// A folder that was removed, as under /tmp, may have been made again by anyone.
void OwnProgram::check_trustworthy() const {
    for (std::filesystem::path part = path_; part != part.root_path(); part = part.parent_path()) {
        struct stat file{};
        if (::lstat(part.c_str(), &file) != 0) {
            proto::fail_errno("cannot run ", path_);
        }
        if (file.st_uid != 0 && file.st_uid != ::geteuid() && file.st_uid != owner_) {
            proto::fail(part.string(), " belongs to another user, uid ", file.st_uid);
        }
        const bool is_sticky_folder = S_ISDIR(file.st_mode) && (file.st_mode & S_ISVTX) != 0;
        if (is_sticky_folder || S_ISLNK(file.st_mode)) {
            continue;
        }
        if ((file.st_mode & S_IWOTH) != 0) {
            proto::fail(part.string(), " can be written by every user");
        }
        const bool group_is_trusted = file.st_gid == 0 || file.st_gid == ::getegid() || file.st_gid == group_;
        if ((file.st_mode & S_IWGRP) != 0 && !group_is_trusted) {
            proto::fail(part.string(), " can be written by another group, gid ", file.st_gid);
        }
    }
}

} // namespace broker
