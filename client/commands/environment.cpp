#include "client/ansible_support/setup.hpp"
#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/link/daemon_link.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

/// `broker with` and `broker env`.
namespace client {
namespace {

constexpr const char* fast_variable = "BROKER_FAST";
constexpr const char* fast_help = "run Ansible's modules in a worker that stays on each host for the run";

/// A command that is inside a run already stays in that one.
proto::Fd join_or_begin_run() {
    if (proto::RunId::from_environment().is_alive()) {
        return {};
    }
    const auto run = proto::RunId::generate(false);
    run.put_in_environment();
    try {
        return run.begin();
    } catch (const proto::Failure&) {
        return {}; // each call will say what is wrong with the socket's folder
    }
}

[[noreturn]] void run_and_forget(const proto::Strings& command) {
    const auto run = proto::RunId::generate(true);
    run.put_in_environment();
    proto::Fd alive = run.begin();
    const int status = supervise(command);
    alive.close();
    try {
        if (auto link = DaemonLink::greet(proto::socket_path(), {}, proto::to_frame(proto::RunEnded()))) {
            link->await_frame();
        }
    } catch (const proto::Failure& failure) {
        print_error("broker: the run's logins end when the daemon next runs: ",
                    proto::printable(failure.what()), '\n');
    }
    end_like(status);
}

} // namespace

int with_main(const proto::Strings& arguments) {
    const auto is_ours = [](const std::string& word) { return word.starts_with('-') && word != "--"; };
    const auto first = std::ranges::find_if_not(arguments, is_ours);
    const proto::Strings command(first + (first != arguments.end() && *first == "--" ? 1 : 0),
                                 arguments.end());
    bool fast = false;
    bool forget = false;
    const std::string description =
        "Runs a command so that Ansible, rsync, git and ssh in it use the broker's logins:\n"
        "  broker with [--fast] [--forget] COMMAND [ARGUMENT...]";
    const std::vector<Flag> flags{
        {"--fast", &fast, fast_help},
        {"--forget", &forget, "when the command ends, end the logins and passwords that it brought"}};
    if (const auto status = parse_flags("with", description, flags, {arguments.begin(), first})) {
        return *status;
    }
    if (command.empty()) {
        parse_flags("with", description, flags, {"--help"});
        return 2;
    }
    point_ansible_at_broker();
    if (fast) {
        ::setenv(fast_variable, "yes", 1);
    } else {
        ::unsetenv(fast_variable);
    }
    if (forget) {
        run_and_forget(command);
    }
    const proto::Fd alive = join_or_begin_run();
    exec(command);
}

int env_main(const proto::Strings& arguments) {
    bool for_ansible = false;
    bool fast = false;
    if (const auto status =
            parse_flags("env", "Prints what `broker with` sets, for eval or a profile.",
                        {{"--ansible-cfg", &for_ansible, "print the lines for ansible.cfg instead"},
                         {"--fast", &fast, fast_help}},
                        arguments)) {
        return *status;
    }
    if (for_ansible && fast) {
        proto::fail("ansible.cfg has no setting for --fast; set ", fast_variable, "=yes beside it");
    }
    if (for_ansible) {
        print(ansible_cfg_lines());
        return 0;
    }
    for (const auto& [name, value] : ansible_variables()) {
        print("export ", name, '=', proto::shell_quote(value), ";\n");
    }
    const std::string path = path_with_tools();
    const bool is_first = path.starts_with(tool_folder() + ':');
    print("export PATH=",
          is_first ? proto::shell_quote(tool_folder()) + R"(:"$PATH")" : proto::shell_quote(path), ";\n");
    print(fast ? proto::cat("export ", fast_variable, "=yes;\n") : pipelining_comment());
    return 0;
}

} // namespace client
