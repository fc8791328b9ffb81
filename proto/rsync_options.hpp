#pragma once

#include "proto/base/text.hpp"

#include <span>

/// The one table and the one parser of rsync's options: a user's, and those that rsync sends to its server.
namespace proto {

/// A row of the table.
struct RsyncOptionKind {
    enum class Value : std::uint8_t { none, text, path, paths /* each use adds one */ };
    /// When a source may send it to a target's rsync.
    enum class Allowed : std::uint8_t {
        never,    ///< rsync's client keeps it to itself, or it runs commands or hides the paths
        always,   ///< it changes only messages or how bytes travel, or it makes rsync do less
        if_asked, ///< when the user's options produce it, or under a rule
        if_named, ///< likewise, but under no rule
    };

    std::string_view names; ///< the usual one first, and then the other spellings
    Allowed allowed = Allowed::never;
    Value value = Value::none;
    std::string_view implied_by{}; ///< the usual names of the options that also produce it
};

/// One option on a command line.
struct RsyncOption {
    std::string name;     ///< the usual one, such as "--temp-dir"; an unknown option keeps its own
    std::string spelling; ///< such as "-T"
    std::optional<std::string> value;
    bool value_is_own_word = false;
    RsyncOptionKind kind;

    [[nodiscard]] bool is_short() const { return !spelling.starts_with("--"); }
    [[nodiscard]] bool names_path() const { return kind.value >= RsyncOptionKind::Value::path; }
    /// As it was spelt, but apart from any bundle.
    [[nodiscard]] Strings words() const;
};

/// Takes the first word off `words`, and the next too if that is a value. A bundle such as `-av` gives
/// several options, and a word that is no option gives none. Fails if a value is missing.
std::vector<RsyncOption> take_rsync_options(std::span<const std::string>& words);

/// A user's command line.
struct RsyncArguments {
    std::vector<RsyncOption> options;
    Strings operands;

    static RsyncArguments parse(const Strings& words);

    [[nodiscard]] Strings values_of(std::string_view name) const;
    [[nodiscard]] std::optional<std::string> last_value_of(std::string_view name) const;
    /// Whether it is given or implied, and no later `--no-` takes it back.
    [[nodiscard]] bool produces(std::string_view name) const;
};

} // namespace proto
