#include "client/config/tool_settings.hpp"

#include "client/config/rsync_arguments.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

namespace client {
namespace {

/// Ours, and then the user's own.
std::string vars_plugin_path() {
    proto::Strings folders = proto::split(proto::environment("ANSIBLE_VARS_PLUGINS"), ":");
    std::erase(folders, plugin_folder("vars"));
    folders.insert(folders.begin(), plugin_folder("vars"));
    return proto::join(folders, ":");
}

} // namespace

std::string tool_folder() {
    return beside_us("../libexec/ssh-broker");
}

std::string plugin_folder(std::string_view kind) {
    return beside_us(proto::cat("../share/ssh-broker/ansible/", kind));
}

std::vector<std::pair<std::string, std::string>> tool_variables() {
    std::vector<std::pair<std::string, std::string>> all{
        {"ANSIBLE_SSH_EXECUTABLE", beside_us("broker-ssh")},
        {"ANSIBLE_SFTP_EXECUTABLE", beside_us("broker-sftp")},
        {"ANSIBLE_SCP_EXECUTABLE", beside_us("broker-scp")},
        {"ANSIBLE_VARS_PLUGINS", vars_plugin_path()},
        // Not GIT_SSH_COMMAND, which would override a repository's own `ssh -i KEY`. PATH covers that.
        {"GIT_SSH", tool_folder() + "/ssh"},
    };
    // Likewise, the user's own RSYNC_RSH keeps its options.
    if (proto::environment("RSYNC_RSH").empty()) {
        all.emplace_back("RSYNC_RSH", quote_for_rsync(beside_us("broker-ssh")));
    }
    return all;
}

void point_tools_at_broker() {
    for (const auto& [name, value] : tool_variables()) {
        ::setenv(name.c_str(), value.c_str(), 1);
    }
    const std::string path = proto::environment("PATH");
    ::setenv("PATH", proto::cat(tool_folder(), ':', path.empty() ? "/usr/bin:/bin" : path).c_str(), 1);
}

} // namespace client
