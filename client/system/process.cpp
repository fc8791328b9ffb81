#include "client/system/process.hpp"

#include "client/system/io.hpp"
#include "proto/base/locations.hpp"

#include <array>
#include <fcntl.h>
#include <filesystem>
#include <sys/resource.h>
#include <sys/wait.h>

namespace client {
namespace {

namespace fs = std::filesystem;

/// It must fit in a frame to the daemon.
constexpr std::size_t max_captured_bytes = 3 << 20;
constexpr int cannot_run = 127;

} // namespace

std::string beside_us(std::string_view name) {
    return (fs::path(proto::os::own_executable()).parent_path() / name).lexically_normal();
}

std::string stock_program(const std::string& name) {
    const std::string path = proto::environment("PATH");
    for (const auto& folder : proto::split(path.empty() ? "/usr/bin:/bin" : path + ":/usr/bin", ":")) {
        std::error_code missing;
        const fs::path candidate = fs::path(folder) / name;
        const fs::path real = fs::canonical(candidate, missing);
        // By name too, or two installed copies would hand a call back and forth.
        if (!missing && real.filename() != "broker" && !proto::os::is_own_executable(real) &&
            fs::is_regular_file(real, missing) && ::access(candidate.c_str(), X_OK) == 0) {
            return candidate;
        }
    }
    proto::fail(name, " is not installed");
}

bool runs_under_sshpass() {
    return proto::os::describe_process(proto::os::describe_process(::getsid(0)).parent).name == "sshpass";
}

void exec(proto::Strings arguments) {
    sigset_t none;
    sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
    ::execvp(arguments.front().c_str(), proto::pointers_to(arguments).data());
    proto::fail_errno("cannot run ", arguments.front());
}

pid_t fork_to(const std::function<int()>& child) {
    const pid_t pid = ::fork();
    if (pid < 0) {
        proto::fail_errno("cannot start a process");
    }
    if (pid > 0) {
        return pid;
    }
    try {
        ::_exit(child());
    } catch (const std::exception& failure) {
        print_error(proto::printable(failure.what()), '\n');
    }
    ::_exit(cannot_run);
}

int wait_for(pid_t pid) {
    int status = 0;
    while (::waitpid(pid, &status, 0) < 0) {
        if (errno != EINTR) {
            proto::fail_errno("cannot learn how process ", pid, " ended");
        }
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int supervise(const proto::Strings& command) {
    const SignalReader signals{SIGCHLD, SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2};
    const pid_t child = fork_to([&]() -> int {
        try {
            exec(command);
        } catch (const proto::Failure& failure) {
            proto::fail("broker: ", failure.what());
        }
    });
    const proto::Fd terminal(::open("/dev/tty", O_RDONLY | O_CLOEXEC));
    int status = 0;
    while (::waitpid(child, &status, WNOHANG) == 0) {
        await_input(signals.fd(), std::chrono::hours(1));
        const int number = signals.take();
        // The terminal has sent those to the child too.
        const bool is_typed =
            (number == SIGINT || number == SIGQUIT) && ::tcgetpgrp(terminal.get()) == ::getpgrp();
        if (number != 0 && number != SIGCHLD && !is_typed) {
            ::kill(child, number);
        }
    }
    return status;
}

void end_like(int wait_status) {
    if (WIFSIGNALED(wait_status)) {
        const rlimit no_core{0, 0};
        ::setrlimit(RLIMIT_CORE, &no_core);
        static_cast<void>(std::signal(WTERMSIG(wait_status), SIG_DFL));
        static_cast<void>(std::raise(WTERMSIG(wait_status)));
    }
    ::_exit(WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status));
}

Captured capture(const proto::Strings& arguments, int fd) {
    auto pipe = proto::os::make_pipe();
    const pid_t pid = fork_to([&]() -> int {
        point_at_null(STDIN_FILENO);
        ::dup2(pipe.second.get(), fd);
        exec(arguments);
    });
    pipe.second.close();
    std::string output = read_all(pipe.first.get(), max_captured_bytes, "the output of " + arguments.front());
    return {wait_for(pid), std::move(output)};
}

int run_shell(const std::string& command, const std::function<void()>& prepare) {
    const std::string shell = proto::environment("SHELL");
    return wait_for(fork_to([&]() -> int {
        prepare();
        exec({shell.empty() ? "/bin/sh" : shell, "-c", command});
    }));
}

void run_detached(const proto::Strings& arguments, int kept, int kept_as,
                  const std::function<void()>& prepare) {
    const auto grandchild = [&]() -> int {
        ::dup2(kept, kept_as);
        ::fcntl(kept_as, F_SETFD, 0);
        for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
            if (fd != kept_as) {
                point_at_null(fd);
            }
        }
        proto::os::close_descriptors_from(std::max(kept_as, STDERR_FILENO) + 1);
        prepare();
        // sshpass -e leaves the password there.
        ::unsetenv("SSHPASS");
        fs::current_path("/");
        exec(arguments);
    };
    wait_for(fork_to([&] {
        ::setsid();
        fork_to(grandchild);
        return 0;
    }));
}

} // namespace client
