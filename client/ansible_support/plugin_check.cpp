#include "client/ansible_support/plugin_check.hpp"

#include "client/ansible_support/ansible_run.hpp"
#include "client/ansible_support/setup.hpp"
#include "client/system/io.hpp"

#include <nlohmann/json.hpp>

namespace client {
namespace {

bool is_ansible_setting(const std::string& name) {
    const proto::Strings places{"ANSIBLE_HOME", "ANSIBLE_LOCAL_TEMP", "ANSIBLE_COLLECTIONS_PATH"};
    return name.starts_with("ANSIBLE_") && !proto::has(places, name);
}

/// The user's own settings could ask for passwords, or turn a feature off on purpose. And Ansible refuses a
/// stream that does not block.
void isolate() {
    for (const std::string& variable : proto::os::environment_variables()) {
        if (const std::string name = variable.substr(0, variable.find('=')); is_ansible_setting(name)) {
            ::unsetenv(name.c_str());
        }
    }
    point_ansible_at_broker();
    ::setenv("ANSIBLE_CONFIG", plugin_folder("check.cfg").c_str(), 1);
    point_at_null(STDIN_FILENO);
    ::dup2(STDOUT_FILENO, STDERR_FILENO);
}

} // namespace

PluginCheck try_plugin() {
    // With these, Ansible has nothing to ask the host before it sends a module.
    const std::string known = "--extra-vars=ansible_python_interpreter=/bin/python ansible_remote_tmp=/tmp";
    // Not the working folder, whose group_vars may be in a vault.
    const std::string folder = "--playbook-dir=" + plugin_folder("vars");
    AnsibleRun run("ssh_broker_check",
                   {"--inventory=host.invalid,", "--connection=ssh", known, folder, "all"}, isolate);
    const proto::Strings said = proto::split(run.finish().output, "\n");
    if (run.reports().empty()) {
        proto::fail("Ansible does not run the plugin: ", said.empty() ? "it says nothing" : said.front());
    }
    try {
        const auto report = nlohmann::json::parse(run.reports().front());
        PluginCheck check{.release = report.at("release")};
        for (const auto& feature : report.at("features")) {
            check.features.push_back({feature.at("name"), feature.at("obstacle")});
        }
        return check;
    } catch (const nlohmann::json::exception& error) {
        proto::fail("the plugin's report cannot be read: ", error.what());
    }
}

} // namespace client
