#pragma once

#include "client/transfer/copier.hpp"

namespace client::sftp {

/// A line of a batch.
struct Command {
    enum class Verb : std::uint8_t { nothing, quit, get, put };

    Verb verb = Verb::nothing;
    bool echoed = true;    ///< no `@` in front
    bool may_fail = false; ///< a `-` in front
    transfer::CopyOptions options;
    std::string pattern;
    std::optional<std::string> target;

    /// Nothing for a line that is left to OpenSSH's sftp, a wrong one included.
    static std::optional<Command> parse(std::string_view line, const transfer::CopyOptions& defaults);
};

/// Applies one of the flags `afpPrR`, which sftp and its transfers share. False for any other.
bool apply_flag(char letter, transfer::CopyOptions& options);

} // namespace client::sftp
