#include "broker/hostkeys/known_hosts_cache.hpp"

#include "broker/hostkeys/known_hosts_file.hpp"
#include "broker/hostkeys/revocation.hpp"
#include "proto/base/failure.hpp"
#include "proto/base/file.hpp"

#include <map>
#include <unistd.h>

namespace broker {
namespace {

constexpr std::size_t max_revocation_bytes = 16 << 20;
constexpr std::size_t max_cached_answers = 1 << 14;
constexpr std::size_t quickly_read_bytes = 32 << 10;
constexpr std::size_t max_cached_files = 16;

} // namespace

struct KnownHostsCache::Entry {
    explicit Entry(const std::string& file) : path(file), hosts(file) {}

    const std::string path;
    std::mutex mutex;
    KnownHosts hosts;
    std::optional<proto::FileStamp> stamp; ///< of the text in `hosts`, if that is certain
    /// For a file of revoked keys instead.
    std::map<std::string, bool> answers;
    std::optional<proto::FileStamp> answers_stamp;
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
        entry->hosts.update(read_known_hosts(path));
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

bool KnownHostsCache::is_revoked(const std::string& path, const std::string& key) {
    const auto entry = entry_for(path);
    const std::scoped_lock lock(entry->mutex);
    const proto::FileStamp stamp = proto::FileStamp::of(path);
    if (entry->answers_stamp != stamp || entry->answers.size() >= max_cached_answers) {
        entry->answers.clear();
        entry->answers_stamp = stamp.is_settled() && stamp.inode != 0 ? std::optional(stamp) : std::nullopt;
    }
    if (!entry->answers.contains(key)) {
        const auto file = proto::read_file(path, max_revocation_bytes);
        if (!file) {
            proto::fail("there is no such file");
        }
        entry->answers.emplace(key, is_revoked_by(file->contents, key));
    }
    return entry->answers.at(key);
}

void KnownHostsCache::remove(const std::string& path, const std::string& name, const proto::Strings& keys) {
    const auto entry = entry_for(path);
    const std::scoped_lock lock(entry->mutex);
    entry->stamp.reset();
    remove_lines(path, name, keys);
}

void KnownHostsCache::add(const std::string& path, const std::string& name, const std::string& line) {
    const auto entry = entry_for(path);
    const std::scoped_lock lock(entry->mutex);
    const bool was_current = entry->stamp == proto::FileStamp::of(path);
    const std::string written = append_line(path, line);
    // If ours is the only change, the file need not be read again. Otherwise first contact with a fleet would
    // read it once for each host.
    const proto::FileStamp stamp = proto::FileStamp::of(path);
    if (was_current && stamp.size == entry->hosts.size() + written.size()) {
        entry->hosts.append(written, name);
        entry->stamp = stamp;
    }
}

} // namespace broker
