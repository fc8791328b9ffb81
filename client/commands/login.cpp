#include "client/ansible_support/inventory_login.hpp"
#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/config/command_line.hpp"

namespace client {
namespace {

using proto::Strings;

/// `words` are ssh's options and the operands.
InventorySelection select_hosts(Strings words, const Strings& operands, Strings flags) {
    if (operands.size() > 1) {
        proto::fail("--inventory takes one pattern; join several with commas");
    }
    if (!operands.empty()) {
        words.erase(std::prev(std::find(words.rbegin(), words.rend(), operands.front()).base()));
    }
    std::erase(words, "--");
    return {operands.empty() ? "all" : operands.front(), std::move(flags), std::move(words)};
}

std::chrono::seconds duration_of(std::string_view flag, const std::string& text) {
    const auto duration = proto::parse_duration(text).value_or(std::chrono::seconds(0));
    if (duration.count() == 0) {
        proto::fail(flag, " takes a duration such as 30m or 8h, not ", text);
    }
    return duration;
}

int log_in_to_hosts(const CommandLine& line, LoginRun& run) {
    run.expect(line.command.size());
    for (const std::string& host : line.command) {
        run.attend([&] {
            const Destination destination(line.given, parse_account(host));
            const Reporter reporter(destination.options(), line.log_file);
            return run.log_in(destination.target(), reporter,
                              [&](const proto::Prompt& prompt) { return run.ask(prompt, reporter); });
        });
    }
    return run.status();
}

} // namespace

int login_main(const Strings& arguments) {
    std::string duration = "12h";
    Strings expiries;
    bool same_password = false;
    bool from_stdin = false;
    std::vector<Flag> flags{
        {"--for", &duration, "hold the login for this long after its last use (default 12h)", "DURATION"},
        {"--expires", &expiries, "end the login this long from now, however busy it is", "DURATION"},
        {"--same-password", &same_password,
         "ask once, try that password on every host, and stop at the first rejection"},
        {"--password-stdin", &from_stdin,
         "like --same-password, with the first line of stdin as the password"},
    };
    Strings with_value{"--for", "--expires"};
    std::vector<AnsibleFlag> for_ansible = ansible_flags();
    for (AnsibleFlag& flag : for_ansible) {
        if (flag.value_name.empty()) {
            flags.push_back({flag.name, &flag.is_given, flag.help});
        } else {
            flags.push_back({flag.name, &flag.values, flag.help, flag.value_name});
            with_value.push_back(flag.name);
        }
    }
    const std::string description = "Logs in now, for later callers that cannot prompt:\n"
                                    "  broker login [OPTIONS] [ssh options] [user@]HOST...\n"
                                    "  broker login [OPTIONS] --inventory FILE [PATTERN]";
    Strings rest = arguments;
    if (const auto status = parse_flags("login", description, flags, take_long_flags(rest, with_value))) {
        return *status;
    }
    const auto hold = duration_of("--for", duration);
    const auto expires =
        expiries.empty() ? std::nullopt : std::optional(duration_of("--expires", expiries.back()));
    const auto line = CommandLine::parse_hosts(rest);
    const Strings passed_on = words_for(for_ansible);
    const bool has_inventory = !for_ansible.front().values.empty();
    if (!has_inventory && !passed_on.empty()) {
        proto::fail(passed_on.front().substr(0, passed_on.front().find('=')), " needs --inventory");
    }
    if (!has_inventory && line.command.empty()) {
        proto::fail("login needs a host, or --inventory; see broker login --help");
    }
    Answerer answerer(same_password);
    if (from_stdin) {
        answerer.read_from_stdin();
    }
    LoginRun run(hold, expires, answerer);
    return has_inventory ? log_in_to_inventory(select_hosts(rest, line.command, passed_on), run)
                         : log_in_to_hosts(line, run);
}

} // namespace client
