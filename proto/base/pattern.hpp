#pragma once

#include "proto/base/text.hpp"

#include <tuple>

namespace proto {

/// One ssh_config pattern, with `*` and `?`. Takes at most length times length steps.
bool matches(std::string_view pattern, std::string_view text);

/// True if some pattern matches and no `!pattern` does.
bool matches_list(const Strings& patterns, std::string_view text);

inline bool has_wildcard(std::string_view pattern) {
    return pattern.find_first_of("*?") != std::string_view::npos;
}

/// `[user@]host[:port]`, where an IPv6 address takes brackets if a port follows.
struct Address {
    std::string user; ///< empty if not given
    std::string host;
    std::uint16_t port = 0; ///< 0 if not given

    static std::optional<Address> parse(std::string_view text);
    [[nodiscard]] std::string text() const;
    /// Takes the host as a pattern, for any of an account's names. A missing user or port fits all.
    [[nodiscard]] bool selects(const Address& account, const Strings& names) const;
    static auto fields(auto& self) { return std::tie(self.user, self.host, self.port); }
};

} // namespace proto
