#include "broker/log/audit_file.hpp"

#include "proto/base/failure.hpp"
#include "proto/base/file.hpp"

#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <sys/stat.h>

namespace broker {
namespace {

struct OpenPart {
    proto::Fd file;
    std::uint64_t size = 0;
};

void make_private_folders(const std::filesystem::path& folder) {
    if (::mkdir(folder.c_str(), 0700) != 0 && errno == ENOENT && folder.has_relative_path()) {
        make_private_folders(folder.parent_path());
        ::mkdir(folder.c_str(), 0700);
    }
}

/// Anew for each record, so that the user may move or remove the file.
OpenPart open_part(const std::string& path) {
    constexpr int flags = O_RDWR | O_APPEND | O_CREAT;
    proto::Fd file = proto::open_file(path, flags);
    if (!file && errno == ENOENT) {
        make_private_folders(std::filesystem::path(path).parent_path());
        file = proto::open_file(path, flags);
    }
    struct stat info{};
    if (!file || ::fstat(file.get(), &info) != 0) {
        proto::fail_errno("cannot open ", path);
    }
    if (S_ISREG(info.st_mode) && (info.st_mode & 077) != 0) {
        ::fchmod(file.get(), 0600);
    }
    return {std::move(file), static_cast<std::uint64_t>(info.st_size)};
}

bool ends_in_torn_line(const OpenPart& part) {
    char last = '\n';
    return part.size > 0 && ::pread(part.file.get(), &last, 1, static_cast<off_t>(part.size - 1)) == 1 &&
           last != '\n';
}

} // namespace

void AuditFile::append(std::string lines) const {
    OpenPart part = open_part(paths_.front());
    if (part.size > 0 && part.size + lines.size() >= part_bytes_) {
        rotate(part.file.get());
        part = open_part(paths_.front());
    }
    if (ends_in_torn_line(part)) {
        lines.insert(0, "\n");
    }
    for (std::string_view rest = lines; !rest.empty();) {
        const ssize_t count = ::write(part.file.get(), rest.data(), rest.size());
        if (count <= 0) {
            proto::fail_errno("cannot write to ", paths_.front());
        }
        rest.remove_prefix(static_cast<std::size_t>(count));
    }
}

/// Unless another daemon is doing it, or just has.
void AuditFile::rotate(int full) const {
    struct stat opened{};
    if (::flock(full, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        return;
    }
    if (::fstat(full, &opened) != 0 || proto::FileStamp::of(paths_.front()).inode != opened.st_ino) {
        return;
    }
    // These may be from when the limit was higher.
    std::uint64_t kept_bytes = 0;
    for (std::size_t at = 0; at + 1 < paths_.size(); ++at) {
        kept_bytes += proto::FileStamp::of(paths_[at]).size;
        if (at > 0 && kept_bytes > part_bytes_ * (paths_.size() - 1)) {
            ::unlink(paths_[at].c_str());
        }
    }
    ::unlink(paths_.back().c_str());
    for (std::size_t at = paths_.size() - 1; at > 0; --at) {
        static_cast<void>(std::rename(paths_[at - 1].c_str(), paths_[at].c_str()));
    }
}

} // namespace broker
