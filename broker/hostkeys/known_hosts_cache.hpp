#pragma once

#include "broker/hostkeys/known_hosts.hpp"

#include <list>
#include <memory>
#include <mutex>

namespace broker {

/// The known_hosts files that were used lately, each read again only when it has changed on disk.
/// Usable from any thread.
class KnownHostsCache {
public:
    /// The lines for `name`. A file that is missing, or that we may not read, has none, as in OpenSSH.
    /// Fails if it is too large, or not text.
    std::vector<KnownHost> find(const std::string& path, const std::string& name);

    /// Whether find() would answer at once, rather than read or search a large file.
    bool is_quick(const std::string& path, const std::string& name);

    /// Adds a line in one write, and leaves the rest of the file as it was. Fails if it cannot.
    void add(const std::string& path, const std::string& name, const std::string& line);

    /// See remove_lines().
    void remove(const std::string& path, const std::string& name, const proto::Strings& keys);

    /// By a RevokedHostKeys file. Fails if that is missing, or cannot be read or understood.
    bool is_revoked(const std::string& path, const std::string& key);

private:
    struct Entry;
    std::shared_ptr<Entry> entry_for(const std::string& path);

    std::mutex mutex_;
    std::list<std::shared_ptr<Entry>> entries_; ///< the last used first
};

} // namespace broker
