#pragma once

#include "proto/base/pattern.hpp"

namespace client {

/// rsync's command line, taken apart just enough to change its remote shell.
struct RsyncArguments {
    proto::Strings options; ///< as given, without the remote shell and --rsync-path
    proto::Strings operands;
    std::optional<std::string> shell; ///< -e or --rsh
    std::optional<std::string> rsync_path;

    static RsyncArguments parse(const proto::Strings& arguments);
};

/// `[user@]host:path`.
struct RemotePath {
    proto::Address address;
    std::string path;

    /// Nothing for a local path.
    static std::optional<RemotePath> parse(const std::string& operand);
};

/// The words of a remote shell command, by rsync's rules: quotes, doubled to stand for themselves, and no
/// backslashes.
proto::Strings split_shell_command(std::string_view command);
std::string quote_for_rsync(const std::string& word);

} // namespace client
