#pragma once

#include "client/system/process.hpp"

namespace client {

/// A run of `ansible` with one of the plugin's own actions, which contacts no host and reports back in lines
/// (client/ansible/ssh_broker/reports.py). Ansible then waits for finish(), so that its ssh-agent and its
/// temporary files can still be used.
class AnsibleRun {
public:
    /// Returns when every host has reported. `arguments` are Ansible's own, and `prepare` runs in its
    /// process first. Ansible may prompt, as for a vault's password.
    AnsibleRun(
        const std::string& action, const proto::Strings& arguments,
        const std::function<void()>& prepare = [] {});
    AnsibleRun(const AnsibleRun&) = delete;
    AnsibleRun& operator=(const AnsibleRun&) = delete;
    ~AnsibleRun();

    [[nodiscard]] const proto::Strings& reports() const { return reports_; }

    /// Lets Ansible end, and gives its status and stdout. Call it at most once.
    Captured finish();

private:
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> output_;
    proto::Fd socket_;
    pid_t pid_ = 0;
    proto::Strings reports_;
};

} // namespace client
