#include "broker/async/child.hpp"

#include "proto/base/failure.hpp"

#include <csignal>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace broker {
namespace {

std::vector<char*> pointers_to(proto::Strings& strings) {
    std::vector<char*> pointers;
    for (auto& string : strings) {
        pointers.push_back(string.data());
    }
    pointers.push_back(nullptr);
    return pointers;
}

void redirect(posix_spawn_file_actions_t& actions, int from, int to) {
    if (from < 0) {
        ::posix_spawn_file_actions_addopen(&actions, to, "/dev/null", O_RDWR, 0);
    } else {
        ::posix_spawn_file_actions_adddup2(&actions, from, to);
    }
}

/// The unreaped leader keeps the group's id from being reused until the last signal is sent.
void end_group(pid_t leader) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    ::kill(-leader, SIGKILL);
    ::waitpid(leader, nullptr, 0);
}

} // namespace

Child::Child(const Setup& setup) {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    redirect(actions, setup.input, STDIN_FILENO);
    redirect(actions, setup.output, STDOUT_FILENO);
    redirect(actions, setup.errors, STDERR_FILENO);
    ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (::access(setup.directory.c_str(), X_OK) == 0) {
        ::posix_spawn_file_actions_addchdir_np(&actions, setup.directory.c_str());
    }

    posix_spawnattr_t attributes;
    sigset_t all;
    ::sigfillset(&all);
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigdefault(&attributes, &all);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

    proto::Strings arguments{setup.shell, "-c", setup.command};
    proto::Strings variables = setup.environment.value_or(proto::Strings());
    const int error =
        ::posix_spawn(&pid_, setup.shell.c_str(), &actions, &attributes, pointers_to(arguments).data(),
                      setup.environment ? pointers_to(variables).data() : environ);
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        proto::fail("cannot run ", setup.shell, ": ", proto::error_text(error));
    }
}

Child::~Child() {
    if (status_) {
        return;
    }
    ::kill(-pid_, SIGHUP);
    try {
        std::thread(end_group, pid_).detach();
    } catch (const std::system_error&) {
        ::kill(-pid_, SIGKILL);
    }
}

std::optional<int> Child::poll() {
    if (int status = 0; !status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
        status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return status_;
}

} // namespace broker
