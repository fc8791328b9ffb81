#include "broker/hostkeys/known_hosts_file.hpp"

#include "broker/hostkeys/known_hosts.hpp"
#include "proto/base/failure.hpp"
#include "proto/base/file.hpp"
#include "proto/base/os.hpp"

#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <sys/stat.h>

namespace broker {
namespace {

constexpr std::size_t max_known_hosts_bytes = 64 << 20;

bool write_at(const proto::Fd& file, std::size_t offset, std::string_view text) {
    return ::pwrite(file.get(), text.data(), text.size(), static_cast<off_t>(offset)) == std::ssize(text);
}

/// `old` must be under our lease. False if it must stay: when another program has it open, as what that
/// appends would be lost, and when it has a second name, is a mount, or would change its owner.
bool replace(const proto::Fd& old, const std::string& path, std::string_view text) {
    struct stat info{};
    std::error_code error;
    const std::string real_path = std::filesystem::canonical(path, error);
    if (error || ::fstat(old.get(), &info) != 0 || info.st_nlink != 1) {
        return false;
    }
    // The lease makes this name ours alone. What a killed daemon left there is overwritten.
    const std::string new_path = real_path + ".ssh-broker-new";
    const proto::Fd file = proto::open_file(new_path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    const bool is_written = file && write_at(file, 0, text) &&
                            ::fchown(file.get(), info.st_uid, info.st_gid) == 0 &&
                            ::fchmod(file.get(), info.st_mode & ACCESSPERMS) == 0 && ::fsync(file.get()) == 0;
    // The lease cannot be renewed once another program is waiting to open the file.
    const bool is_replaced =
        is_written && proto::os::try_lease(old.get()) && ::rename(new_path.c_str(), real_path.c_str()) == 0;
    if (file && !is_replaced) {
        ::unlink(new_path.c_str());
    }
    return is_replaced;
}

} // namespace

std::string read_known_hosts(const std::string& path) {
    return proto::read_file(path, max_known_hosts_bytes).value_or(proto::File()).contents;
}

std::string append_line(const std::string& path, const std::string& line) {
    if (const std::string folder = path.substr(0, path.rfind('/')); folder.ends_with("/.ssh")) {
        ::mkdir(folder.c_str(), 0700);
    }
    const proto::Fd file = proto::open_file(path, O_RDWR | O_APPEND | O_CREAT);
    if (!file) {
        proto::fail_errno(path);
    }
    // O_APPEND keeps lines whole. The lock only spares us a blank line, so it is not worth waiting for.
    const bool locked = ::flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    const off_t size = ::lseek(file.get(), 0, SEEK_END);
    char last = '\n';
    const bool unterminated = size > 0 && ::pread(file.get(), &last, 1, size - 1) == 1 && last != '\n';
    std::string text = proto::cat(unterminated ? "\n" : "", line);
    errno = ENOSPC;
    if (::write(file.get(), text.data(), text.size()) != std::ssize(text)) {
        const std::string reason = proto::error_text();
        const bool undone = locked && ::ftruncate(file.get(), size) == 0;
        proto::fail(path, ": ", reason, undone ? "" : "; its last line may be incomplete");
    }
    return text;
}

void remove_lines(const std::string& path, const std::string& name, const proto::Strings& keys) {
    const proto::Fd file = proto::open_file(path, O_RDWR);
    if (!file) {
        proto::fail_errno(path);
    }
    const bool is_alone = proto::os::try_lease(file.get());
    const auto size = static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END));
    std::string text(std::min(size, max_known_hosts_bytes), '\0');
    if (::pread(file.get(), text.data(), text.size(), 0) != static_cast<ssize_t>(size)) {
        proto::fail(path, " cannot be read whole");
    }
    const auto lines = find_lines(text, name, keys);
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
        text.erase(line->first, line->second);
    }
    if (lines.empty() || (is_alone && replace(file, path, text))) {
        return;
    }
    for (const auto& line : lines) {
        if (!write_at(file, line.first, "#")) {
            proto::fail_errno(path);
        }
    }
}

} // namespace broker
