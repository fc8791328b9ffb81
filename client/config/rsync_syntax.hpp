#pragma once

#include "proto/base/pattern.hpp"

/// How rsync reads its operands and its remote shell's command.
namespace client {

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
