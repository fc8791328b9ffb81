#include "broker/system/file.hpp"

#include "proto/failure.hpp"
#include "proto/fd.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace broker {

std::optional<File> read_file(const std::string& path, std::size_t max_bytes) {
    const proto::Fd fd(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!fd && (errno == ENOENT || errno == ENOTDIR)) {
        return std::nullopt;
    }
    struct stat info{};
    if (!fd || ::fstat(fd.get(), &info) != 0) {
        proto::fail_errno("cannot read ", path);
    }
    if (S_ISDIR(info.st_mode)) {
        proto::fail("cannot read ", path, ": it is a folder");
    }
    const std::size_t size = S_ISREG(info.st_mode) ? static_cast<std::size_t>(info.st_size) : 0;
    if (size > max_bytes) {
        proto::fail(path, " is over the limit of ", max_bytes, " bytes");
    }
    File file{std::string(size, '\0'), S_ISREG(info.st_mode) ? info.st_mode & 0777 : 0,
              info.st_uid == ::geteuid()};
    const auto count = size == 0 ? 0 : ::read(fd.get(), file.contents.data(), size);
    if (count < 0) {
        proto::fail_errno("cannot read ", path);
    }
    file.contents.resize(static_cast<std::size_t>(count));
    return file;
}

std::string file_stamp(const std::string& path) {
    struct stat info{};
    if (::stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) {
        return "-";
    }
    return proto::cat(info.st_ino, ' ', info.st_size, ' ', info.st_ctim.tv_sec, '.', info.st_ctim.tv_nsec,
                      ';');
}

} // namespace broker
