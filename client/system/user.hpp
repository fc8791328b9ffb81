#pragma once

#include <string>

namespace client {

/// The local account. Like OpenSSH, we take the home from the password database and not from HOME.
struct LocalUser {
    std::string name;
    std::string home;

    static LocalUser find();

    /// Expands a leading `~` or `~user`.
    [[nodiscard]] std::string expand_home(const std::string& path) const;
};

} // namespace client
