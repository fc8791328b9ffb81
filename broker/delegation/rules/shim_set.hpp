#pragma once

#include "proto/base/pattern.hpp"

namespace broker {

/// The scripts that a command on a source needs, and where they go.
struct ShimSet {
    /// `ssh`, `rsync` and, if the host has none, `sshpass`, to go first on the command's PATH.
    static ShimSet for_rules(const proto::Address& source);

    /// For a program that runs one rsync under sshpass: `run` starts it, `sshpass` catches its rsync, and
    /// `carry` is that rsync's remote shell. With a key, a user who knows it may use them too.
    static ShimSet for_one_copy(const proto::Address& source, std::string key);

    /// The same for every command from this account on this controller, as plays record PATH and use it
    /// later.
    std::string folder_name;
    /// Lines of sh, which call shim_shell.sh's `write_program`.
    std::string programs;
    std::string key;
};

} // namespace broker
