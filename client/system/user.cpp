#include "client/system/user.hpp"

#include "proto/base/failure.hpp"
#include "proto/base/locations.hpp"

#include <pwd.h>

namespace client {

LocalUser LocalUser::find() {
    if (const passwd* entry = ::getpwuid(::getuid())) {
        return {entry->pw_name, entry->pw_dir};
    }
    // A container may run under a uid that has no entry.
    const std::string name = proto::environment("USER");
    return {name.empty() ? proto::cat(::getuid()) : name, proto::environment("HOME")};
}

std::string LocalUser::expand_home(const std::string& path) const {
    if (!path.starts_with('~')) {
        return path;
    }
    const std::string owner = path.substr(1, path.find('/') - 1);
    const passwd* entry = owner.empty() ? nullptr : ::getpwnam(owner.c_str());
    if (!owner.empty() && entry == nullptr) {
        proto::fail(path, ": there is no user ", owner);
    }
    return (entry != nullptr ? entry->pw_dir : home) +
           ('/' + path.substr(std::min(owner.size() + 2, path.size())));
}

} // namespace client
