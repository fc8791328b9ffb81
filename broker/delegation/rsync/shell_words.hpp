#pragma once

#include "proto/base/text.hpp"

namespace broker {

/// One word of a command line that rsync wrote for a remote shell.
struct ShellWord {
    /// Without its quotes and backslashes, and with nothing expanded.
    std::string text;
    /// Written afresh, for sh, csh or fish. `~`, wildcards, braces and variables expand as they would have,
    /// except that a variable's value stays one word. Nothing in it can run a command.
    std::string quoted;

    bool has_variable = false;
    /// It has wildcards or braces, so the shell may make several words of it.
    bool may_multiply = false;
    /// The shell decides how it begins, so it could turn into an option.
    bool starts_with_expansion = false;
};

/// Fails on anything that a shell would take for more than a word: an operator, a substitution or a comment.
std::vector<ShellWord> split_shell_words(std::string_view command);

/// A path that a user typed after `host:`, as rsync would write it for the remote shell: `~` and wildcards
/// expand, a backslash protects a wildcard, and all else is literal.
ShellWord remote_path_word(std::string_view path);

/// The same for the value of an option, where only a leading `~` expands.
ShellWord option_path_word(std::string_view path);

} // namespace broker
