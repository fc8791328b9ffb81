#include "client/ansible_support/setup.hpp"

#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

namespace client {
namespace {

constexpr std::string_view pipelining_advice = "# Faster still, unless a host's sudoers has requiretty:\n";

/// Ours, and then the user's own.
std::string vars_plugin_path() {
    proto::Strings folders = proto::split(proto::environment("ANSIBLE_VARS_PLUGINS"), ":");
    std::erase(folders, plugin_folder("vars"));
    folders.insert(folders.begin(), plugin_folder("vars"));
    return proto::join(folders, ":");
}

} // namespace

std::string plugin_folder(std::string_view kind) {
    return beside_us(proto::cat("../share/ssh-broker/ansible/", kind));
}

Variables ansible_variables() {
    return {{"ANSIBLE_VARS_PLUGINS", vars_plugin_path()}};
}

void point_ansible_at_broker() {
    set_variables(ansible_variables());
    point_tools_at_broker();
}

std::string ansible_cfg_lines() {
    return proto::cat(
        "# Merge these lines into any sections of the same name.\n[defaults]\nvars_plugins = ",
        plugin_folder("vars"),
        ":~/.ansible/plugins/vars:/usr/share/ansible/plugins/vars\n\n[ssh_connection]\nssh_executable = ",
        beside_us("broker-ssh"), "\nsftp_executable = ", beside_us("broker-sftp"),
        "\nscp_executable = ", beside_us("broker-scp"), '\n', pipelining_advice, "# pipelining = True\n");
}

std::string pipelining_comment() {
    return proto::cat(pipelining_advice, "# export ANSIBLE_PIPELINING=True\n");
}

std::string configured_ssh_executable() {
    // Into our pipe, as Ansible refuses to run with a non-blocking stderr.
    const Captured dump = capture({"/bin/sh", "-c", R"("$0" dump --only-changed -t connection ssh 2>&1)",
                                   stock_program("ansible-config")});
    for (const auto& line : proto::split(dump.output, "\n")) {
        if (const auto equals = line.rfind(" = "); proto::contains(line, "ssh_executable(")) {
            return line.substr(equals + 3, line.find('\x1b', equals) - equals - 3);
        }
    }
    return "";
}

} // namespace client
