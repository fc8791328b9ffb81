#include "broker/hostkeys/known_hosts_cache.hpp"

#include "proto/base/failure.hpp"
#include "proto/base/fd.hpp"
#include "proto/base/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace broker {
namespace {

constexpr std::size_t max_known_hosts_bytes = 64 << 20;
constexpr std::size_t quickly_read_bytes = 32 << 10;
constexpr std::size_t max_cached_files = 16;

/// Gives what it wrote, which starts with a line end if the file lacked one.
std::string append_line(const std::string& path, const std::string& line) {
    if (const std::string folder = path.substr(0, path.rfind('/')); folder.ends_with("/.ssh")) {
        ::mkdir(folder.c_str(), 0700);
    }
    const proto::Fd file(::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600));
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

} // namespace

struct KnownHostsCache::Entry {
    explicit Entry(const std::string& file) : path(file), hosts(file) {}

    const std::string path;
    std::mutex mutex;
    KnownHosts hosts;
    std::optional<proto::FileStamp> stamp; ///< of the text in `hosts`, if that is certain
};

std::shared_ptr<KnownHostsCache::Entry> KnownHostsCache::entry_for(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, path, &Entry::path);
    if (found != entries_.end()) {
        entries_.splice(entries_.begin(), entries_, found);
    } else {
        entries_.push_front(std::make_shared<Entry>(path));
        entries_.resize(std::min(entries_.size(), max_cached_files));
    }
    return entries_.front();
}

std::vector<KnownHost> KnownHostsCache::find(const std::string& path, const std::string& name) {
    if (::access(path.c_str(), R_OK) != 0) {
        return {};
    }
    const auto entry = entry_for(path);
    const std::scoped_lock lock(entry->mutex);
    if (const proto::FileStamp stamp = proto::FileStamp::of(path); entry->stamp != stamp) {
        const bool settled = stamp.is_settled();
        entry->stamp.reset();
        entry->hosts.update(proto::read_file(path, max_known_hosts_bytes).value_or(proto::File()).contents);
        entry->stamp = settled ? std::optional(stamp) : std::nullopt;
    }
    return entry->hosts.find(name);
}

bool KnownHostsCache::is_quick(const std::string& path, const std::string& name) {
    const proto::FileStamp stamp = proto::FileStamp::of(path);
    if (stamp.size <= quickly_read_bytes) {
        return true;
    }
    const auto entry = entry_for(path);
    const std::unique_lock lock(entry->mutex, std::try_to_lock);
    return lock && entry->stamp == stamp && entry->hosts.has_searched_for(name);
}

void KnownHostsCache::add(const std::string& path, const std::string& line) {
    const auto entry = entry_for(path);
    const std::scoped_lock lock(entry->mutex);
    const bool was_current = entry->stamp == proto::FileStamp::of(path);
    const std::string written = append_line(path, line);
    // If ours is the only change, the file need not be read again. Otherwise first contact with a fleet would
    // read it once for each host.
    const proto::FileStamp stamp = proto::FileStamp::of(path);
    if (was_current && stamp.size == entry->hosts.size() + written.size()) {
        entry->hosts.append(written);
        entry->stamp = stamp;
    }
}

} // namespace broker
