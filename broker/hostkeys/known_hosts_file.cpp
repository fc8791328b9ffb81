#include "broker/hostkeys/known_hosts_file.hpp"

#include "broker/hostkeys/known_hosts.hpp"
#include "proto/base/failure.hpp"
#include "proto/base/file.hpp"
#include "proto/base/os.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace broker {
namespace {

constexpr std::size_t max_known_hosts_bytes = 64 << 20;

void write_at(const proto::Fd& file, const std::string& path, std::size_t offset, std::string_view text) {
    if (::pwrite(file.get(), text.data(), text.size(), static_cast<off_t>(offset)) != std::ssize(text)) {
        proto::fail_errno(path);
    }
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
    if (!is_alone) {
        for (const auto& line : lines) {
            write_at(file, path, line.first, "#");
        }
    } else if (!lines.empty()) {
        for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
            text.erase(line->first, line->second);
        }
        write_at(file, path, lines.front().first, std::string_view(text).substr(lines.front().first));
        if (::ftruncate(file.get(), static_cast<off_t>(text.size())) != 0) {
            proto::fail_errno(path);
        }
    }
}

} // namespace broker
