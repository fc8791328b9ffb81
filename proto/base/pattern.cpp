#include "proto/base/pattern.hpp"

namespace proto {

bool matches(std::string_view pattern, std::string_view text) {
    constexpr auto none = std::string_view::npos;
    std::size_t in_pattern = 0;
    std::size_t after_star = none;
    std::size_t star_reach = 0;
    for (std::size_t in_text = 0; in_text < text.size();) {
        const char wanted = in_pattern < pattern.size() ? pattern[in_pattern] : '\0';
        if (wanted == '*') {
            after_star = ++in_pattern;
            star_reach = in_text;
        } else if (in_pattern < pattern.size() && (wanted == '?' || wanted == text[in_text])) {
            ++in_pattern;
            ++in_text;
        } else if (after_star != none) {
            in_pattern = after_star;
            in_text = ++star_reach;
        } else {
            return false;
        }
    }
    return pattern.find_first_not_of('*', in_pattern) == none;
}

bool matches_list(const Strings& patterns, std::string_view text) {
    bool matched = false;
    for (const std::string_view pattern : patterns) {
        if (!pattern.starts_with('!')) {
            matched = matched || matches(pattern, text);
        } else if (matches(pattern.substr(1), text)) {
            return false;
        }
    }
    return matched;
}

std::optional<Address> Address::parse(std::string_view text) {
    Address address;
    if (const auto at = text.rfind('@'); at != std::string_view::npos) {
        address.user = text.substr(0, at);
        text.remove_prefix(at + 1);
        if (address.user.empty()) {
            return std::nullopt;
        }
    }
    std::string_view rest;
    if (const auto close = text.find(']'); text.starts_with('[') && close != std::string_view::npos) {
        address.host = text.substr(1, close - 1);
        rest = text.substr(close + 1);
    } else {
        address.host = std::ranges::count(text, ':') == 1 ? text.substr(0, text.find(':')) : text;
        rest = text.substr(address.host.size());
    }
    address.port = rest.starts_with(':') ? parse_port(rest.substr(1)).value_or(0) : 0;
    if (address.host.empty() || (!rest.empty() && address.port == 0)) {
        return std::nullopt;
    }
    return address;
}

bool Address::selects(const Address& account, const Strings& names) const {
    return (user.empty() || user == account.user) && (port == 0 || port == account.port) &&
           std::ranges::any_of(names, [&](const auto& name) { return matches(lower(host), lower(name)); });
}

std::string Address::text() const {
    const std::string name = port != 0 && contains(host, ":") ? cat('[', host, ']') : host;
    return cat(user, user.empty() ? "" : "@", name, port == 0 ? "" : cat(':', port));
}

} // namespace proto
