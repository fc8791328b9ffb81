#pragma once

#include "proto/base/fd.hpp"
#include "proto/base/os.hpp"
#include "proto/base/text.hpp"

#include <functional>

namespace client {

/// A file that is installed beside this program, by a relative path.
std::string beside_us(std::string_view name);

/// The program of that name on PATH that is not a link to us. Fails if there is none.
std::string stock_program(const std::string& name);

/// Whether sshpass has made this process's terminal, and will answer a password prompt there.
bool runs_under_sshpass();

/// Replaces this process with the program, which is looked for on PATH unless it has a slash. Fails if it
/// cannot.
[[noreturn]] void exec(proto::Strings arguments);

/// Runs `child` in a new process, which ends with it.
pid_t fork_to(const std::function<int()>& child);

/// The exit status, or 128 plus the signal.
int wait_for(pid_t pid);

/// Runs a command as if this process had become it: signals that are sent here reach it. Gives its status as
/// waitpid() does.
int supervise(const proto::Strings& command);
/// Ends this process as a child with that status ended.
[[noreturn]] void end_like(int wait_status);

struct Captured {
    int status = 0;
    std::string output;
};

/// Runs a program with no stdin, and collects what it writes to `fd`.
Captured capture(const proto::Strings& arguments, int fd = STDOUT_FILENO);

/// Runs a command with the user's shell, and gives its status. `prepare` runs in the child first.
int run_shell(const std::string& command, const std::function<void()>& prepare = [] {});

/// Runs a program that is no child of ours, in its own session and in `/`, with nothing of our caller's
/// open. `kept` becomes its descriptor `kept_as`, and the other standard ones are /dev/null.
void run_detached(
    const proto::Strings& arguments, int kept, int kept_as, const std::function<void()>& prepare = [] {});

} // namespace client
