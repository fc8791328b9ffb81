#include "client/ansible_support/calls.hpp"
#include "client/ansible_support/queue_lines.hpp"
#include "client/ansible_support/task_notes.hpp"
#include "client/commands/entry_points.hpp"
#include "client/commands/fallback.hpp"
#include "client/config/algorithms.hpp"
#include "client/config/dump.hpp"
#include "client/config/forwards.hpp"
#include "client/config/mosh.hpp"
#include "client/config/reader.hpp"
#include "client/link/daemons.hpp"
#include "client/mux/claim.hpp"
#include "client/mux/master.hpp"
#include "client/session/escape.hpp"
#include "client/session/relay.hpp"
#include "client/session/request.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

#include <array>

namespace client {
namespace {

constexpr std::string_view usage = R"(usage: broker-ssh [ssh options] [user@]host [command]

Stands in for ssh, over the connections that the broker holds. It takes ssh's options and ssh_config:

  [-46AaCfGgKkMNnqsTtVvXxY] [-b address] [-c ciphers] [-D [address:]port] [-E log_file]
  [-e escape_char] [-F config_file] [-i identity_file] [-J destination] [-L forward]
  [-l user] [-m macs] [-O command] [-o option] [-P tag] [-p port] [-Q query]
  [-R forward] [-S control_path] [-W host:port]

`man broker-ssh` lists the differences from OpenSSH.
)";

/// `ssh -S s -O check h || ssh -fNM -S s h` asks about that master, where Ansible asks about the host.
bool asks_about_socket(const Options& command_line, const Destination& destination) {
    return command_line.is_set("ControlPath") && !destination.control_path().empty() &&
           !is_pooling_call(command_line) && !destination.options().text("ControlMaster").starts_with("auto");
}

/// Settles whether the call uses the master at its ControlPath, becomes that, or neither.
void choose_role(const Given& given, const Options& all, proto::Run& request, const Reporter& reporter) {
    const Options& command_line = given.options;
    const auto wants_master = [&] {
        return client::wants_master(command_line, request, all, given.copies_need_master);
    };
    if (!request.target.reuse) {
        contest_control_path(request.control_path);
    } else if (!all.on("ControlMaster")) {
        request.is_master = !follow_master(given, all, request) && wants_master();
    } else if (const auto claim = living_occupant_of(request.control_path).claim;
               claim && claim->is_explicit && !is_pooling_call(command_line)) {
        reporter.show({proto::Notice::Level::error, proto::cat("ControlSocket ", request.control_path,
                                                               " already exists, disabling multiplexing")});
    } else {
        request.is_master = wants_master();
    }
}

int control(const CommandLine& line, const Destination& destination, const Reporter& reporter) {
    constexpr std::array<std::string_view, 5> verbs{"check", "stop", "exit", "forward", "cancel"};
    const auto* verb = std::ranges::find(verbs, line.control_verb);
    if (verb == verbs.end()) {
        proto::fail("Invalid multiplex command ", line.control_verb,
                    "; -O takes check, stop, exit, forward or cancel");
    }
    using Verb = proto::Control::Verb;
    proto::Control request{static_cast<Verb>(verb - verbs.begin()), destination.target(),
                           destination.control_path(), forwards_of(destination)};
    const Options& given = line.given.options;
    const bool follows = follow_master(given, destination.options(), request);
    const Occupant occupant = occupant_of(request.control_path);
    request.to_master =
        follows || (occupant.claim && occupant.claim->target.route_key() == request.target.route_key());
    // Ansible's reset_connection is after a fresh login.
    request.spares_masters = !request.control_path.empty() && !is_pooling_call(given);
    request.has_no_master = occupant.kind == Occupant::Kind::nobody && asks_about_socket(given, destination);
    if (request.has_no_master && request.verb != Verb::exit) {
        proto::fail("Control socket connect(", request.control_path, "): no master is there");
    }
    if (request.verb == Verb::exit || (request.verb == Verb::stop && request.to_master)) {
        release_control_path(request.control_path, request.target);
        tell_finishing_daemons(proto::to_frame(request));
    }
    const auto done = ask_running_daemon<proto::ControlDone>(request);
    if (!done) {
        proto::fail("no connection to ", request.target.host.endpoint.address().text(), " is held");
    }
    if (!done->output.empty() && request.verb == Verb::forward) {
        print(done->output, '\n');
    } else if (!done->output.empty()) {
        reporter.show({proto::Notice::Level::info, done->output});
    }
    return 0;
}

/// `-f`. With no command nothing will be printed, so a caller that reads our output need not wait.
void go_to_background(proto::Run::Kind kind) {
    const pid_t child = ::fork();
    if (child < 0) {
        proto::fail_errno("cannot go to the background");
    }
    if (child > 0) {
        ::_exit(0);
    }
    ::setsid();
    if (kind == proto::Run::Kind::nothing) {
        point_at_null(STDOUT_FILENO);
        point_at_null(STDERR_FILENO);
    }
}

int run(const CommandLine& line, const Destination& destination, const Reporter& reporter, bool is_mosh) {
    const Options& options = destination.options();
    proto::Run request = make_request(line, destination, reporter);
    request.needs_address = is_mosh;
    line.given.adapt_run(request);
    request.reports_queue = request.reports_queue && (plugin_reads_errors() || !reporter.is_quiet());
    choose_role(line.given, options, request, reporter);
    const RelayOptions relay_options{.has_terminal = request.terminal.has_value(),
                                     .escape = EscapeFilter::parse(options.text("EscapeChar")),
                                     .notes = request.held_as.empty() ? std::nullopt : task_notes()};
    const std::string local_command = options.on("PermitLocalCommand")
                                          ? destination.tokens().command(options.unless_none("LocalCommand"))
                                          : "";
    reporter.debug("ssh-broker " BROKER_RELEASE ", asking the daemon at ", proto::socket_path(), " for ",
                   request.target.describe());

    // It runs between the login and the command. A private connection has no such moment, so there it runs
    // beside.
    if (!local_command.empty() && request.target.reuse) {
        Conversation(proto::Login{request.target}, reporter).await<proto::LoggedIn>();
        run_shell(local_command);
    }
    Conversation conversation(request, reporter, line.given);
    const auto started = await_start(conversation, request);
    if (is_mosh) {
        print_error(mosh_address_line(started.address));
    }
    const proto::Fd claim = request.is_master ? claim_control_path(request, options) : proto::Fd();
    if (!local_command.empty() && !request.target.reuse) {
        run_shell(local_command);
    }
    if (options.on("StdinNull") || options.on("ForkAfterAuthentication") ||
        request.kind == proto::Run::Kind::nothing) {
        point_at_null(STDIN_FILENO);
    }
    if (options.on("ForkAfterAuthentication")) {
        go_to_background(request.kind);
    }
    const int status = relay(conversation, relay_options);
    reporter.debug("Exit status ", status);
    return status;
}

int serve(proto::Strings arguments, CommandLine line, const proto::Address& address, Reporter& reporter) {
    const bool is_mosh = !line.dump_config && replace_mosh_proxy(line.given.options);
    std::string control_path;
    try {
        const Destination destination(line.given, address);
        reporter = Reporter(destination.options(), line.log_file);
        check_command(line, destination.options());
        if (line.list_keys) {
            proto::fail(proto::Cause::needs_openssh, "only OpenSSH has -Z");
        }
        if (line.dump_config) {
            print(dump(destination));
            return 0;
        }
        control_path = destination.control_path();
        return line.control_verb.empty() ? run(line, destination, reporter, is_mosh)
                                         : control(line, destination, reporter);
    } catch (const proto::Failure& failure) {
        if (failure.cause() != proto::Cause::needs_openssh) {
            throw;
        }
        // OpenSSH may keep a master of its own at the ControlPath, but must not be led back to us.
        const auto claim = occupant_of(control_path).claim;
        const bool is_named_master = claim && claim->is_explicit && !is_pooling_call(line.given.options);
        if (is_named_master || contest_control_path(control_path)) {
            arguments.insert(arguments.begin(), "-oControlPath=none");
        }
        fall_back(arguments, {address.text(), failure.what()}, reporter);
    }
}

} // namespace

int ssh_main(const proto::Strings& arguments) {
    if (arguments.size() == 1 && (arguments[0] == "--help" || arguments[0] == "-h")) {
        print(usage);
        return 0;
    }
    Reporter reporter;
    try {
        auto line = CommandLine::parse(arguments);
        if (describe_call_if_asked(arguments)) {
            return 0;
        }
        adapt_to_ansible(line);
        if (line.show_version) {
            // Tools read the first word to decide which options they may pass.
            print_error(openssh_release, " ssh-broker_" BROKER_RELEASE "\n");
            return 0;
        }
        if (!line.query.empty()) {
            print(proto::join(query_algorithms(line.query), "\n"), '\n');
            return 0;
        }
        if (!line.address) {
            proto::fail("usage: broker-ssh [ssh options] [user@]host [command]");
        }
        reporter = Reporter(line.given.options, line.log_file);
        return serve(arguments, line, *line.address, reporter);
    } catch (const proto::Failure& failure) {
        reporter.failure(explain_to_ansible(failure));
        return failure.cause() == proto::Cause::not_holdable ? no_worker_status : proto::failure_status;
    }
}

int askpass_main(const proto::Strings& arguments) {
    auto answer = ask_running_daemon<proto::Answer>(
        proto::RelayPrompt{proto::environment(proto::prompt_token_variable), proto::join(arguments, " ")});
    if (answer && answer->given) {
        print(answer->text, '\n');
        return 0;
    }
    // Told that there is no answer, OpenSSH would send an empty password, which counts towards a lockout.
    if (answer && proto::contains(proto::join(arguments, " "), "assword")) {
        ::kill(::getppid(), SIGTERM);
    }
    return 1;
}

} // namespace client
