#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/config/rsync_arguments.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

/// `broker with` and `broker env`: the settings that point other tools at the broker.
namespace client {
namespace {

using proto::cat;

/// It holds links named ssh, sftp and scp. synchronize takes ssh from PATH and from nowhere else.
std::string shim_folder() {
    return beside_us("../libexec/ssh-broker");
}

std::vector<std::pair<std::string, std::string>> variables() {
    std::vector<std::pair<std::string, std::string>> all{
        {"ANSIBLE_SSH_EXECUTABLE", beside_us("broker-ssh")},
        {"ANSIBLE_SFTP_EXECUTABLE", beside_us("broker-sftp")},
        {"ANSIBLE_SCP_EXECUTABLE", beside_us("broker-scp")},
        // Not GIT_SSH_COMMAND, which would override a repository's own `ssh -i KEY`. PATH covers that.
        {"GIT_SSH", shim_folder() + "/ssh"},
    };
    // Likewise, the user's own RSYNC_RSH keeps its options.
    if (proto::environment("RSYNC_RSH").empty()) {
        all.emplace_back("RSYNC_RSH", quote_for_rsync(beside_us("broker-ssh")));
    }
    return all;
}

constexpr std::string_view pipelining_advice = "Faster still, unless a host's sudoers has requiretty:";

} // namespace

int with_main(const proto::Strings& arguments) {
    const bool marked = !arguments.empty() && arguments[0] == "--";
    const proto::Strings command(arguments.begin() + (marked ? 1 : 0), arguments.end());
    if (command.empty() || (!marked && command[0].starts_with('-'))) {
        const std::string description = "Runs a command with Ansible, rsync, git and PATH's ssh pointed at "
                                        "the broker: broker with COMMAND [ARGUMENT...]";
        const auto status = parse_flags(
            "with", description, {}, command.empty() ? proto::Strings{"--help"} : proto::Strings{command[0]});
        return command.empty() ? 2 : status.value_or(2);
    }
    for (const auto& [name, value] : variables()) {
        ::setenv(name.c_str(), value.c_str(), 1);
    }
    const std::string path = proto::environment("PATH");
    ::setenv("PATH", cat(shim_folder(), ':', path.empty() ? "/usr/bin:/bin" : path).c_str(), 1);
    exec(command);
}

int env_main(const proto::Strings& arguments) {
    bool for_ansible = false;
    if (const auto status = parse_flags(
            "env", "Prints what `broker with` sets, for eval or a profile.",
            {{"--ansible-cfg", &for_ansible, "print a section for ansible.cfg instead"}}, arguments)) {
        return *status;
    }
    if (for_ansible) {
        print("[ssh_connection]\nssh_executable = ", beside_us("broker-ssh"),
              "\nsftp_executable = ", beside_us("broker-sftp"),
              "\nscp_executable = ", beside_us("broker-scp"),
              "\n# synchronize takes ssh from PATH instead: run such plays under `broker with`.\n# ",
              pipelining_advice, "\n# pipelining = True\n");
        return 0;
    }
    for (const auto& [name, value] : variables()) {
        print("export ", name, '=', proto::shell_quote(value), ";\n");
    }
    print("export PATH=", proto::shell_quote(shim_folder()), ":\"$PATH\";\n# ", pipelining_advice,
          "\n# export ANSIBLE_PIPELINING=True\n");
    return 0;
}

} // namespace client
