#include "client/ansible_support/ansible_run.hpp"

#include "client/ansible_support/setup.hpp"
#include "client/system/io.hpp"

#include <fcntl.h>
#include <sys/wait.h>

namespace client {
namespace {

constexpr std::size_t max_output_bytes = 64 << 20;

} // namespace

AnsibleRun::AnsibleRun(const std::string& action, const proto::Strings& arguments,
                       const std::function<void()>& prepare)
    : output_(std::tmpfile(), &std::fclose) {
    if (!output_) {
        proto::fail_errno("cannot make a temporary file");
    }
    proto::Strings command{stock_program("ansible"), "--module-name=" + action};
    command.insert(command.end(), arguments.begin(), arguments.end());
    auto ends = proto::os::socket_pair();
    pid_ = fork_to([&]() -> int {
        ::fcntl(ends.second.get(), F_SETFD, 0);
        ::dup2(::fileno(output_.get()), STDOUT_FILENO);
        prepare();
        ::setenv("BROKER_ANSIBLE_REPORTS", proto::cat(ends.second.get()).c_str(), 1);
        ::setenv("ANSIBLE_ACTION_PLUGINS", plugin_folder("action").c_str(), 1);
        ::setenv("ANSIBLE_LOAD_CALLBACK_PLUGINS", "False", 1);
        ::setenv("ANSIBLE_STRATEGY", "linear", 1);
        ::setenv("ANSIBLE_NOCOLOR", "True", 1);
        ::setenv("ANSIBLE_FORCE_COLOR", "False", 1);
        ::unsetenv("BROKER_FAST");
        exec(command);
    });
    ends.second.close();
    socket_ = std::move(ends.first);
    reports_ = proto::split(read_all(socket_.get(), max_output_bytes, "Ansible's report"), "\n");
}

AnsibleRun::~AnsibleRun() {
    if (socket_) {
        socket_.close();
        ::waitpid(pid_, nullptr, 0);
    }
}

Captured AnsibleRun::finish() {
    socket_.close();
    const int status = wait_for(pid_);
    ::lseek(::fileno(output_.get()), 0, SEEK_SET);
    return {status, read_all(::fileno(output_.get()), max_output_bytes, "Ansible's output")};
}

} // namespace client
