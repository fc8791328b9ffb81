#include "broker/async/child.hpp"

#include "broker/async/blocking.hpp"
#include "broker/async/job.hpp"

#include <sys/wait.h>

namespace broker {
namespace {

constexpr Duration hang_up_grace = 500ms;

/// Leaves it unreaped, so that its id cannot be reused while we may still signal it.
Task<bool> await_exit(pid_t pid, Time deadline) {
    const std::function<bool()> block = [pid] {
        siginfo_t ending{};
        while (::waitid(P_PID, static_cast<id_t>(pid), &ending, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
        }
        return true;
    };
    co_return (co_await run_blocking(block, deadline)).has_value();
}

Task<> end_group(pid_t leader) {
    co_await sleep_for(hang_up_grace);
    ::kill(-leader, SIGKILL);
    co_await await_exit(leader, never);
    ::waitpid(leader, nullptr, WNOHANG);
}

} // namespace

Child::~Child() {
    if (!let_be_) {
        ::kill(-pid_, SIGHUP);
        Job(executor_, end_group(pid_)).detach();
    }
}

Task<std::optional<int>> Child::wait(Time deadline) {
    let_be_ = co_await await_exit(pid_, deadline);
    int status = 0;
    if (!let_be_ || ::waitpid(pid_, &status, WNOHANG) != pid_) {
        co_return std::nullopt;
    }
    co_return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

} // namespace broker
