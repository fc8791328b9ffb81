#include "client/session/request.hpp"

#include "client/config/forwards.hpp"
#include "client/session/terminal.hpp"
#include "proto/base/locations.hpp"

#include <termios.h>

namespace client {
namespace {

using Kind = proto::Run::Kind;

std::string command_for(const CommandLine& line, const Destination& destination) {
    const std::string configured = destination.options().unless_none("RemoteCommand");
    return configured.empty() ? line.given.command : destination.tokens().command(configured);
}

Kind kind_for(const CommandLine& line, const Options& options, const std::string& command) {
    const std::string type = options.text("SessionType");
    if (line.tunnel || type == "none") {
        return line.tunnel ? Kind::tunnel : Kind::nothing;
    }
    if (type == "subsystem" && command.empty()) {
        proto::fail("You must specify a subsystem to invoke.");
    }
    return type == "subsystem" ? Kind::subsystem : command.empty() ? Kind::shell : Kind::command;
}

bool wants_terminal(const Options& options, Kind kind, const Reporter& reporter) {
    const std::string wish = options.text("RequestTTY");
    if (kind == Kind::tunnel || kind == Kind::nothing || wish == "no" ||
        (wish == "auto" && kind != Kind::shell)) {
        return false;
    }
    if (wish != "force" &&
        (options.on("StdinNull") || options.on("ForkAfterAuthentication") || ::isatty(STDIN_FILENO) == 0)) {
        reporter.show({proto::Notice::Level::info,
                       "Pseudo-terminal will not be allocated because stdin is not a terminal."});
        return false;
    }
    return true;
}

/// A tool may give ssh a terminal of its own making as stdin, which nobody types on, and collect the output.
bool is_attended() {
    const bool reads_made_up_terminal =
        ::isatty(STDIN_FILENO) != 0 && ::tcgetsid(STDIN_FILENO) != ::getsid(0);
    return !reads_made_up_terminal || ::isatty(STDOUT_FILENO) != 0;
}

std::optional<std::chrono::seconds> persistence_of(const Options& options) {
    if (options.text("ControlMaster") == "no" || options.unless_none("ControlPath").empty()) {
        return std::nullopt;
    }
    const bool for_ever = options.on("ControlPersist") || options.text("ControlPersist") == "0";
    return std::chrono::seconds(for_ever ? std::numeric_limits<std::int32_t>::max()
                                         : options.number("ControlPersist"));
}

} // namespace

void check_command(const CommandLine& line, const Options& options) {
    const bool is_configured = !options.unless_none("RemoteCommand").empty();
    if (is_configured && !line.command.empty()) {
        proto::fail("Cannot execute command-line and remote command.");
    }
    if (line.command.empty() && line.given.options.text("SessionType") == "subsystem") {
        proto::fail("You must specify a subsystem to invoke.");
    }
    const bool has_command = is_configured || !line.command.empty();
    if (options.on("ForkAfterAuthentication") && !has_command && options.text("SessionType") != "none") {
        proto::fail("Cannot fork into background without a command to execute.");
    }
}

proto::Strings variables_for(const Destination& destination) {
    proto::Strings variables;
    const proto::Strings patterns = destination.options().all("SendEnv");
    for (const std::string& variable : proto::os::environment_variables()) {
        if (proto::matches_list(patterns, variable.substr(0, variable.find('=')))) {
            variables.emplace_back(variable);
        }
    }
    std::ranges::move(destination.assigned_variables(), std::back_inserter(variables));
    return variables;
}

proto::Run make_request(const CommandLine& line, const Destination& destination, const Reporter& reporter) {
    const Options& options = destination.options();
    proto::Run request{.target = destination.target(),
                       .command = command_for(line, destination),
                       .variables = variables_for(destination),
                       .tunnel = line.tunnel.value_or(proto::Socket()),
                       .forwards = forwards_of(destination),
                       .control_path = destination.control_path(),
                       .attended = is_attended()};
    request.kind = kind_for(line, options, request.command);
    if (request.kind != Kind::nothing) {
        request.persist = persistence_of(options);
    }
    if (wants_terminal(options, request.kind, reporter)) {
        const proto::Strings assigned = destination.assigned_variables();
        const auto term = std::ranges::find_if(
            assigned, [](const auto& variable) { return variable.starts_with("TERM="); });
        request.terminal = describe_terminal(
            STDIN_FILENO, term != assigned.end() ? term->substr(5) : proto::environment("TERM"));
    }
    return request;
}

} // namespace client
