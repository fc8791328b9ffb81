#pragma once

#include <map>
#include <optional>
#include <string>

namespace broker {

/// What only a caller's client can find out, and fit depends on. Each fact costs a question, so it is learnt
/// only once a held connection makes it matter.
struct CallerFacts {
    std::optional<std::string> principal;                    ///< empty with no Kerberos ticket
    std::map<std::string, std::string> known_hosts_commands; ///< the output, by host key

    /// Equal for callers with the same facts.
    [[nodiscard]] std::string signature() const {
        std::string text = principal ? '+' + *principal : "";
        for (const auto& [key, output] : known_hosts_commands) {
            text.append(1, '\0').append(key).append(output);
        }
        return text;
    }
};

} // namespace broker
