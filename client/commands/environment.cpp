#include "client/ansible_support/setup.hpp"
#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"

/// `broker with` and `broker env`.
namespace client {
namespace {

constexpr const char* fast_variable = "BROKER_FAST";
constexpr const char* fast_help = "run Ansible's modules in a worker that stays on each host for the run";

} // namespace

int with_main(const proto::Strings& arguments) {
    auto first = arguments.begin();
    const auto take = [&](std::string_view word) {
        const bool is_next = first != arguments.end() && *first == word;
        first += is_next ? 1 : 0;
        return is_next;
    };
    bool fast = take("--fast");
    const bool marked = take("--");
    const proto::Strings command(first, arguments.end());
    if (command.empty() || (!marked && command[0].starts_with('-'))) {
        const std::string description = "Runs a command with Ansible, rsync, git and PATH's ssh pointed at "
                                        "the broker: broker with [--fast] COMMAND [ARGUMENT...]";
        const auto status =
            parse_flags("with", description, {{"--fast", &fast, fast_help}},
                        command.empty() ? proto::Strings{"--help"} : proto::Strings{command[0]});
        return command.empty() ? 2 : status.value_or(2);
    }
    point_ansible_at_broker();
    if (fast) {
        ::setenv(fast_variable, "yes", 1);
    } else {
        ::unsetenv(fast_variable);
    }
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
