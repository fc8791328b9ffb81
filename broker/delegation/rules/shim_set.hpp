#pragma once

#include "proto/base/pattern.hpp"

namespace broker {

/// The scripts that a command on a source needs, and where they go.
struct ShimSet {
    /// `ssh`, `rsync` and, if the host has none, `sshpass`, to go first on the command's PATH.
    static ShimSet for_source(const proto::Address& source);

    /// The same for every command from this account on this controller, as plays record PATH and use it
    /// later.
    std::string folder_name;
    /// Lines of sh, which call shim_shell.sh's `write_program`.
    std::string programs;
};

} // namespace broker
