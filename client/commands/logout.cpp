#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/config/command_line.hpp"
#include "client/link/conversation.hpp"
#include "client/link/daemons.hpp"
#include "client/system/io.hpp"

namespace client {
namespace {

using proto::Strings;

/// The names under which the daemon may hold a host. A user or port narrows them only if it was given.
std::vector<proto::Address> names_of(const CommandLine& line, const std::string& host) {
    proto::Address typed = parse_account(host);
    const Options& given = line.given.options;
    typed.user = given.is_set("User") ? given.text("User") : typed.user;
    typed.port = given.is_set("Port") ? static_cast<std::uint16_t>(given.number("Port")) : typed.port;
    if (typed.host.find_first_of("*?") != std::string::npos) {
        return {typed};
    }
    const Destination destination(line.given, typed);
    const proto::Address resolved{destination.options().text("User"), destination.host(),
                                  static_cast<std::uint16_t>(destination.options().number("Port"))};
    return {typed, resolved};
}

} // namespace

int logout_main(const Strings& arguments) {
    Strings rest = arguments;
    bool all = false;
    const std::string description = "Closes connections and forgets their passwords:\n  broker logout [ssh "
                                    "options] [user@]HOST... | --all";
    if (const auto status =
            parse_flags("logout", description, {{"--all", &all, "every host"}}, take_long_flags(rest, {}))) {
        return *status;
    }
    const auto line = CommandLine::parse_hosts(rest);
    if (all != line.command.empty()) {
        proto::fail("logout takes either hosts or --all");
    }
    const auto log_out = [](const std::string& what, const proto::Logout& request) {
        // In this order, as the first call may replace a daemon.
        const auto closed = ask_running_daemon<proto::LoggedOut>(request).value_or(proto::LoggedOut()).routes;
        tell_finishing_daemons(proto::to_frame(request), {.force = request.hosts.empty()});
        print(proto::printable(what), closed > 0 ? ": logged out\n" : ": nothing was held\n");
    };
    if (all) {
        log_out("all hosts", {});
    }
    for (const auto& host : line.command) {
        log_out(host, {names_of(line, host)});
    }
    print(finishing_note());
    return 0;
}

} // namespace client
