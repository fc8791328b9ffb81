#pragma once

#include "broker/delegation/shell_words.hpp"
#include "proto/grant.hpp"

namespace broker {

/// What the user asked for, in `broker rsync` or in a task, which fixes what a source may do on a target.
struct RsyncPermit {
    std::string program; ///< to run on the target
    std::string path;    ///< as typed after `host:`
    /// The user's own rsync options. Only they can allow an option that reaches outside the path.
    proto::Strings options;
    proto::Direction direction = proto::Direction::push;
    /// Ansible replaces a `$NAME` in a task's paths on the source, so there it stands for any text.
    bool source_expands_variables = false;

    [[nodiscard]] bool has_flag(std::string_view name, char letter = '\0') const;

    /// Whether the user gave the far end this option with `-M`.
    [[nodiscard]] bool passes_on(const std::string& name, const std::optional<std::string>& value) const;

    /// Whether the user gave this path as that option's value.
    [[nodiscard]] bool names_path(const std::string& option, const std::string& asked) const;

    /// Whether the source's own words for the path are a fair reading of the user's. An rsync before 3.2.4,
    /// and openrsync, leave the path to the remote shell unquoted.
    [[nodiscard]] bool is_spelt_by(const std::vector<ShellWord>& asked) const;

private:
    [[nodiscard]] proto::Strings values_of(const std::string& name, char letter) const;
    [[nodiscard]] bool expands_to(const std::string& given, const std::string& asked) const;
};

/// Several one-letter options in a word, such as `-av`.
inline bool is_bundle(std::string_view word) {
    return word.starts_with('-') && !word.starts_with("--");
}

} // namespace broker
