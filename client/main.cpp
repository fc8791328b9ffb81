#include "client/ansible_support/plugin_commands.hpp"
#include "client/commands/entry_points.hpp"
#include "client/mux/helper.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"

#include <array>

namespace {

using namespace client;

struct Command {
    std::string_view name;
    int (*run)(const proto::Strings&);
    int failure_status;
    std::string_view summary; ///< empty to keep it out of the help
};

constexpr auto commands = std::to_array<Command>({
    {"with", with_main, 127, "run a command so that Ansible, rsync, git and ssh in it use the broker"},
    {"login", login_main, proto::failure_status, "log in now, so that later commands need not ask"},
    {"logout", logout_main, 1, "close connections and forget their passwords"},
    {"status", status_main, 1, "show which hosts are logged in to, and what is running"},
    {"run", run_main, 1, "run a command on many hosts at once"},
    {"audit", audit_main, 1, "show what was done with your logins"},
    {"env", env_main, 1, "print what `broker with` sets, for a profile or ansible.cfg"},
    {"doctor", doctor_main, 1, "check the set-up, and the way to a host"},
    {"logs", logs_main, 1, "print the daemon's log of connections and failures"},
    {"reload", reload_main, 1, "apply broker.toml without dropping connections"},
    {"restart", restart_main, 1, "switch to the installed daemon, keeping logins and running commands"},
    {"stop", stop_main, 1, "stop the daemon once running commands have finished"},
    {"ssh", ssh_main, proto::failure_status, "stand in for ssh; also broker-ssh"},
    {"sftp", sftp_main, proto::failure_status, "stand in for sftp; also broker-sftp"},
    {"scp", scp_main, proto::failure_status, "stand in for scp; also broker-scp"},
    {"rsync", rsync_main, proto::failure_status,
     "stand in for rsync, and copy between two hosts; also broker-rsync"},
    {"grant", grant_main, 1, ""},
    {"record-handover", record_handover_main, 1, ""},
    {"read-rsync-opts", read_rsync_opts_main, 1, ""},
    {"askpass", askpass_main, 1, ""},
    {"control-path", control_path_main, 1, ""},
});

constexpr int usage_status = 2;

std::string help() {
    std::string text = "usage: broker COMMAND [ARGUMENT...]\n\nLog in to an SSH host once; after that ssh, "
                       "Ansible, rsync and git reuse the connection.\n\n";
    for (const Command& command : commands) {
        if (!command.summary.empty()) {
            text += proto::cat("  ", command.name, std::string(8 - command.name.size(), ' '), command.summary,
                               '\n');
        }
    }
    return text + "\n`broker help COMMAND` and `man broker` say more. `broker --version` names the build.\n";
}

int run(const Command& command, const proto::Strings& arguments) {
    try {
        return command.run(arguments);
    } catch (const std::exception& failure) {
        print_error("broker: ", proto::printable(failure.what()), '\n');
        return command.failure_status;
    }
}

int version_main(const proto::Strings& /*arguments*/) {
    print("broker " BROKER_RELEASE "\n", capture({beside_us("brokerd"), "--version"}).output);
    return 0;
}

int without_command(const std::string& word) {
    if (word == "--version" || word == "-V") {
        return run({"", version_main, 1, ""}, {});
    }
    if (word.empty() || word == "--help" || word == "-h" || word == "help") {
        write_all(word.empty() ? STDERR_FILENO : STDOUT_FILENO, help());
        return word.empty() ? usage_status : 0;
    }
    proto::Strings names;
    std::ranges::transform(commands, std::back_inserter(names),
                           [](const Command& command) { return std::string(command.name); });
    const std::string hint = proto::suggestion(word, names);
    print_error("broker: unknown command ", proto::printable(word),
                hint.empty() ? "; see broker --help" : hint, '\n');
    return usage_status;
}

} // namespace

int main(int argc, char** argv) {
    fill_standard_descriptors();
    // If our caller ignored it, no child of ours would have an exit status.
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    const proto::Strings words(argv, argv + argc);
    const std::string program = words.empty() ? "" : words[0].substr(words[0].rfind('/') + 1);
    if (const auto* named = std::ranges::find(
            commands, program.substr(program.starts_with("broker-") ? 7 : 0), &Command::name);
        named != commands.end()) {
        return run(*named, {words.begin() + 1, words.end()});
    }
    const bool asks_for_help = words.size() > 2 && words[1] == "help";
    const std::string word = asks_for_help ? words[2] : words.size() > 1 ? words[1] : "";
    const auto* command = std::ranges::find(commands, word, &Command::name);
    if (command == commands.end() || (asks_for_help && command->summary.empty())) {
        return without_command(word);
    }
    return run(*command,
               asks_for_help ? proto::Strings{"--help"} : proto::Strings(words.begin() + 2, words.end()));
}
