#include "proto/base/file.hpp"

#include "proto/base/failure.hpp"
#include "proto/base/os.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace proto {

Fd open_file(const std::string& path, int flags) {
    flags |= O_NOCTTY | O_CLOEXEC;
    const int fd = ::open(path.c_str(), flags | O_NONBLOCK, 0600);
    const bool is_leased = fd < 0 && errno == EWOULDBLOCK;
    return Fd(is_leased ? ::open(path.c_str(), flags, 0600) : fd);
}

std::optional<File> read_file(const std::string& path, std::size_t max_bytes) {
    const Fd fd = open_file(path, O_RDONLY);
    if (!fd && (errno == ENOENT || errno == ENOTDIR)) {
        return std::nullopt;
    }
    struct stat info{};
    if (!fd || ::fstat(fd.get(), &info) != 0) {
        fail_errno("cannot read ", path);
    }
    if (S_ISDIR(info.st_mode)) {
        fail("cannot read ", path, ": it is a folder");
    }
    const std::size_t size = S_ISREG(info.st_mode) ? static_cast<std::size_t>(info.st_size) : 0;
    if (size > max_bytes) {
        fail(path, " is over the limit of ", max_bytes, " bytes");
    }
    File file{std::string(size, '\0'), S_ISREG(info.st_mode) ? info.st_mode & 0777U : 0U,
              info.st_uid == ::geteuid()};
    const auto count = size == 0 ? 0 : ::read(fd.get(), file.contents.data(), size);
    if (count < 0) {
        fail_errno("cannot read ", path);
    }
    file.contents.resize(static_cast<std::size_t>(count));
    return file;
}

FileStamp FileStamp::of(const std::string& path) {
    struct stat info{};
    if (::stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) {
        return {};
    }
    return {info.st_ino, static_cast<std::uint64_t>(info.st_size), os::change_time(info)};
}

bool FileStamp::is_settled() const {
    return std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - changed) >
           std::chrono::milliseconds(20);
}

} // namespace proto
