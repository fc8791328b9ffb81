#include "client/ansible_support/inventory_login.hpp"
#include "client/commands/entry_points.hpp"
#include "client/commands/inventory_flags.hpp"
#include "client/config/command_line.hpp"

namespace client {
namespace {

using proto::Strings;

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
    std::optional<std::string> expiry;
    bool same_password = false;
    bool from_stdin = false;
    const std::vector<Flag> flags{
        {"--for", &duration, "keep the login until it has been unused for this long (default 12h)",
         "DURATION"},
        {"--expires", &expiry, "end the login this long from now, however busy it is", "DURATION"},
        {"--same-password", &same_password,
         "ask once, try that password on every host, and stop at the first rejection"},
        {"--password-stdin", &from_stdin,
         "like --same-password, with the first line of stdin as the password"},
    };
    InventoryFlags inventory("log in to this Ansible inventory's hosts, or to those that a pattern selects");
    const std::string description = "Logs in now, for later callers that cannot prompt:\n"
                                    "  broker login [OPTIONS] [ssh options] [user@]HOST...\n"
                                    "  broker login [OPTIONS] --inventory FILE [PATTERN]";
    Strings rest = arguments;
    if (const auto status = inventory.parse_beside_ssh("login", description, flags, rest)) {
        return *status;
    }
    const auto hold = duration_of("--for", duration);
    const auto expires = expiry ? std::optional(duration_of("--expires", *expiry)) : std::nullopt;
    const auto line = CommandLine::parse_hosts(rest);
    const bool has_inventory = inventory.has_inventory();
    if (!has_inventory && line.command.empty()) {
        proto::fail("login needs a host, or --inventory; see broker login --help");
    }
    Answerer answerer(same_password);
    if (from_stdin) {
        answerer.read_from_stdin();
    }
    LoginRun run(hold, expires, answerer);
    return has_inventory ? log_in_to_inventory(inventory.select_among(rest, line.command), run)
                         : log_in_to_hosts(line, run);
}

} // namespace client
