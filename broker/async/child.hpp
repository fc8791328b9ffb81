#pragma once

#include "proto/base/text.hpp"

#include <sys/types.h>

namespace broker {

/// A shell command in a session of its own. Destroying it hangs up on the whole process group, and kills
/// it if it lingers.
class Child {
public:
    struct Setup {
        std::string shell = "/bin/sh";
        std::string command;
        std::optional<proto::Strings> environment; ///< the daemon's own if absent
        std::string directory;
        int input = -1; ///< -1 for /dev/null
        int output = -1;
        int errors = -1;
    };

    explicit Child(const Setup& setup);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    /// The exit status, or 128 plus the signal, once the shell has ended. What it left running is then let
    /// be.
    std::optional<int> poll();

private:
    pid_t pid_ = -1;
    std::optional<int> status_;
};

} // namespace broker
