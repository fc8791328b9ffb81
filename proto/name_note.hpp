#pragma once

#include "proto/base/pattern.hpp"

namespace proto {

/// The log's line that ties a name to an account. Other lines give only the account, so `broker logs NAME`
/// reads these back.
struct NameNote {
    std::string name;
    Address account;

    [[nodiscard]] std::string text() const { return cat(account.text(), link, name); }

    static std::optional<NameNote> find_in(std::string_view line) {
        const auto at = line.find(link);
        const auto before = line.substr(0, at);
        const auto account = Address::parse(before.substr(before.rfind(' ') + 1));
        if (at == std::string_view::npos || !account) {
            return std::nullopt;
        }
        return NameNote{std::string(line.substr(at + link.size())), *account};
    }

private:
    static constexpr std::string_view link = " goes by the name ";
};

} // namespace proto
