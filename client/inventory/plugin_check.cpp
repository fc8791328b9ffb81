#include "client/inventory/plugin_check.hpp"

#include "client/config/tool_settings.hpp"
#include "client/inventory/ansible_run.hpp"
#include "client/system/io.hpp"

#include <nlohmann/json.hpp>

namespace client {
namespace {

/// The user's own ansible.cfg could ask for passwords. And Ansible refuses a stream that does not block.
void isolate() {
    point_tools_at_broker();
    ::setenv("ANSIBLE_CONFIG", plugin_folder("check.cfg").c_str(), 1);
    point_at_null(STDIN_FILENO);
    ::dup2(STDOUT_FILENO, STDERR_FILENO);
}

} // namespace

PluginCheck try_plugin() {
    // With these, Ansible has nothing to ask the host before it sends a module.
    const std::string known = "--extra-vars=ansible_python_interpreter=/bin/python ansible_remote_tmp=/tmp";
    AnsibleRun run("ssh_broker_check", {"--inventory=host.invalid,", "--connection=ssh", known, "all"},
                   isolate);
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
