#include "client/commands/entry_points.hpp"
#include "client/config/rsync_syntax.hpp"
#include "client/session/relay.hpp"
#include "client/session/request.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"
#include "proto/rsync_options.hpp"

#include <fcntl.h>
#include <filesystem>

namespace client {
namespace {

using proto::RsyncArguments;
using proto::RsyncOption;
using proto::Strings;

constexpr std::size_t max_pattern_file_bytes = 128 << 10;

constexpr std::string_view rsync_help = R"(usage: broker rsync [rsync options] SOURCE... DESTINATION

With one remote end or none, it runs your rsync over the broker's connections.

With two remote ends, which rsync itself refuses, it runs rsync on both hosts
and joins the two, straight from host to host if they can reach each other:

  broker rsync -a --delete build:release/ web1:/srv/app/

Neither host needs a credential for the other, and no rule is needed.
All sources must be on one host. Then these options mean:

  -e 'ssh OPTIONS'     ssh options for both hosts
  --carry              send the bytes through this machine, and open no port
  --rsync-path=PROG    the program on the destination's host
  --exclude-from=FILE, --include-from=FILE, --files-from=FILE
                       files on this machine

`rsync --help` lists the other options, and `man broker-rsync` says more.
)";

/// The given remote shell, split around its program: a wrapper such as sshpass, and ssh's options.
struct ShellCommand {
    Strings wrapper;
    Strings options;
};

ShellCommand remote_shell(const RsyncArguments& arguments) {
    const Strings words =
        split_shell_command(arguments.last_value_of("--rsh").value_or(proto::environment("RSYNC_RSH")));
    auto program = std::ranges::find_if(words, [](const std::string& word) {
        return proto::has(Strings{"ssh", "broker-ssh"}, word.substr(word.rfind('/') + 1));
    });
    program = program == words.end() ? words.begin() : program;
    const bool is_subcommand = program != words.begin() && (program - 1)->ends_with("broker");
    return {{words.begin(), program - (is_subcommand ? 1 : 0)},
            {words.empty() ? program : program + 1, words.end()}};
}

/// The words of all options but those with these names.
Strings options_without(const RsyncArguments& arguments, const Strings& names) {
    Strings words;
    for (const RsyncOption& option : arguments.options) {
        if (!proto::has(names, option.name)) {
            std::ranges::copy(option.words(), std::back_inserter(words));
        }
    }
    return words;
}

[[noreturn]] void run_here(const RsyncArguments& arguments) {
    ShellCommand shell = remote_shell(arguments);
    Strings words = shell.wrapper;
    words.push_back(beside_us("broker-ssh"));
    words.insert(words.end(), shell.options.begin(), shell.options.end());
    std::ranges::transform(words, words.begin(), quote_for_rsync);

    Strings command{stock_program("rsync"), "--rsh=" + proto::join(words, " ")};
    std::ranges::copy(options_without(arguments, {"--rsh", "--carry"}), std::back_inserter(command));
    command.emplace_back("--");
    command.insert(command.end(), arguments.operands.begin(), arguments.operands.end());
    exec(command);
}

proto::Fd open_list(const std::string& path) {
    proto::Fd file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) {
        proto::fail_errno("cannot read ", path);
    }
    if (std::error_code unknown; std::filesystem::is_directory(path, unknown)) {
        proto::fail("cannot read ", path, ": it is a folder");
    }
    return file;
}

/// rsync runs on the source, but a file of patterns on this command line is here.
Strings inline_patterns(const RsyncOption& option, bool ends_in_nul) {
    const std::string path = option.value.value_or("");
    std::string text = read_all(open_list(path).get(), max_pattern_file_bytes, path);
    if (ends_in_nul) {
        std::ranges::replace(text, '\0', '\n');
    }
    Strings inlined;
    for (proto::Lines lines(text, path); const auto line = lines.next();) {
        if (!line->empty() && !line->starts_with('#') && !line->starts_with(';')) {
            inlined.push_back(proto::cat(option.name.substr(0, option.name.find("-from")), '=', *line));
        }
    }
    return inlined;
}

/// The file here that lists what to copy. As in rsync, the last one counts.
std::optional<std::string> local_file_list(const RsyncArguments& arguments) {
    const auto list = arguments.last_value_of("--files-from");
    return list && !list->starts_with(':') ? list : std::nullopt;
}

/// The source reads a list of files from our stdin, and nothing else.
void offer_file_list(const RsyncArguments& arguments) {
    if (const std::string path = local_file_list(arguments).value_or("/dev/null"); path != "-") {
        ::dup2(open_list(path).get(), STDIN_FILENO);
    }
}

Strings words_for_source(const RsyncOption& option, const RsyncArguments& arguments) {
    if (option.name == "--exclude-from" || option.name == "--include-from") {
        return inline_patterns(option, arguments.produces("--from0"));
    }
    if (option.name == "--files-from" && local_file_list(arguments)) {
        return {"--files-from=-"};
    }
    // The broker sees to the first three. It must see what is asked, and paths arrive intact without the
    // last.
    return proto::has(Strings{"--carry", "--rsh", "--rsync-path", "--secluded-args"}, option.name)
               ? Strings()
               : option.words();
}

std::string source_command(const RsyncArguments& arguments, const std::vector<RemotePath>& sources) {
    std::string command;
    for (const RsyncOption& option : arguments.options) {
        for (const std::string& word : words_for_source(option, arguments)) {
            command += ' ' + proto::shell_quote(word);
        }
    }
    command += " --";
    for (const auto& source : sources) {
        const bool looks_remote =
            RemotePath::parse(source.path) || source.path.starts_with(':') || source.path.empty();
        const std::string path = (looks_remote ? "./" : "") + source.path;
        // With --old-args, the user writes for the remote shell.
        command += ' ' + (arguments.produces("--old-args") ? path : proto::shell_quote_glob(path));
    }
    // The broker supplies the real host and path. This name is one that never resolves (RFC 2606).
    return command + " target.invalid:.";
}

int run_between_hosts(const RsyncArguments& arguments, const std::vector<RemotePath>& sources,
                      const RemotePath& destination) {
    auto line = CommandLine::parse(remote_shell(arguments).options);
    line.given.command = "rsync --server"; // for `Match command`
    const auto resolve = [&](const RemotePath& place) {
        return Destination(line.given, parse_destination(place.address.text()));
    };
    const Destination source = resolve(sources.front());
    if (!std::ranges::all_of(sources, [&](const RemotePath& other) {
            return other.address.text() == sources.front().address.text();
        })) {
        proto::fail("all sources must be on one host");
    }
    proto::SourceSide side{.may_link = !arguments.produces("--carry")};
    std::ranges::transform(sources, std::back_inserter(side.paths), &RemotePath::path);
    const proto::Run request{.target = source.target(),
                             .command = source_command(arguments, sources),
                             .variables = variables_for(source),
                             .remote_copy =
                                 proto::RemoteCopy{resolve(destination).target(), destination.path,
                                                   arguments.last_value_of("--rsync-path").value_or("rsync"),
                                                   options_without(arguments, {"--rsh", "--carry"}), side}};
    offer_file_list(arguments);
    Conversation conversation(request, Reporter(source.options()), line.given);
    conversation.await<proto::Started>();
    return relay(conversation, {});
}

bool names_daemon(const std::string& operand) {
    const auto remote = RemotePath::parse(operand);
    return operand.starts_with("rsync://") || (remote && remote->path.starts_with(':'));
}

} // namespace

int rsync_main(const Strings& arguments) {
    if (arguments.empty() || arguments == Strings{"-h"} || arguments.front() == "--help") {
        write_all(arguments.empty() ? STDERR_FILENO : STDOUT_FILENO, rsync_help);
        return arguments.empty() ? 1 : 0;
    }
    const auto parsed = RsyncArguments::parse(arguments);
    // With a remote shell given, rsync would reach a daemon through it rather than over TCP.
    if (std::ranges::any_of(parsed.operands, names_daemon) && !parsed.last_value_of("--rsh")) {
        Strings command = arguments;
        command.insert(command.begin(), stock_program("rsync"));
        exec(command);
    }
    std::vector<RemotePath> remotes;
    for (const auto& operand : parsed.operands) {
        if (const auto remote = RemotePath::parse(operand); remote && !names_daemon(operand)) {
            remotes.push_back(*remote);
        } else if (operand.starts_with(':') && !operand.starts_with("::") && !remotes.empty() &&
                   &operand != &parsed.operands.back()) {
            // rsync's shorthand for another source on the same host.
            remotes.push_back({remotes.front().address, operand.substr(1)});
        }
    }
    if (remotes.size() < 2 || remotes.size() < parsed.operands.size()) {
        run_here(parsed);
    }
    return run_between_hosts(parsed, {remotes.begin(), remotes.end() - 1}, remotes.back());
}

} // namespace client
