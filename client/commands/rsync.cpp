#include "client/commands/entry_points.hpp"
#include "client/commands/inventory_flags.hpp"
#include "client/config/rsync_syntax.hpp"
#include "client/link/prompt.hpp"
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

With --inventory FILE, hosts are named as in that Ansible inventory, which also
gives their users, ports and passwords. Ansible's flags for a vault work too.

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

[[noreturn]] void run_here(const RsyncArguments& arguments, const ShellCommand& shell) {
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

/// How the two hosts of a copy are reached.
struct Ends {
    proto::Target source;
    proto::Target target;
    Strings variables; ///< for the source
    Reporter reporter;
    Given given;
};

Ends ends_by_ssh_config(const RsyncArguments& arguments, const RemotePath& from, const RemotePath& to) {
    auto line = CommandLine::parse(remote_shell(arguments).options);
    line.given.command = "rsync --server"; // for `Match command`
    const Destination source(line.given, parse_destination(from.address.text()));
    return {source.target(), Destination(line.given, parse_destination(to.address.text())).target(),
            variables_for(source), Reporter(source.options()), line.given};
}

/// Logs in while the inventory's password, and any key in Ansible's own agent, are at hand.
InventoryHost log_in_by_inventory(const Inventory& inventory, const proto::Address& named) {
    InventoryHost host = inventory.host_named(named.host);
    if (!named.user.empty()) {
        host.ssh.insert(host.ssh.begin(), {"-l", named.user});
    }
    Conversation login(proto::Login{host.target()}, {});
    login.ask_with([&](const proto::Prompt& prompt) {
        const auto password = host.answer(prompt);
        return password ? password : ask_person(prompt, {});
    });
    login.await<proto::LoggedIn>();
    return host;
}

/// The first remote operand's host, and then the last's if it is between hosts.
std::vector<InventoryHost> hosts_by_inventory(const InventoryFlags& flags, const RsyncArguments& arguments,
                                              const std::vector<proto::Address>& named) {
    const std::string pattern = named.front().host + (named.size() > 1 ? ',' + named.back().host : "");
    Inventory inventory(flags.select(pattern, remote_shell(arguments).options));
    inventory.require_hosts();
    std::vector<InventoryHost> hosts;
    std::ranges::transform(named, std::back_inserter(hosts),
                           std::bind_front(log_in_by_inventory, std::cref(inventory)));
    inventory.finish_aloud();
    return hosts;
}

/// For a host that has been logged in to.
proto::Target without_password(InventoryHost host) {
    host.password.clear();
    return host.target();
}

int run_between_hosts(const RsyncArguments& arguments, const std::vector<RemotePath>& sources,
                      const RemotePath& destination, const Ends& ends) {
    proto::SourceSide side{.may_link = !arguments.produces("--carry")};
    std::ranges::transform(sources, std::back_inserter(side.paths), &RemotePath::path);
    const proto::Run request{.target = ends.source,
                             .command = source_command(arguments, sources),
                             .variables = ends.variables,
                             .remote_copy =
                                 proto::RemoteCopy{ends.target, destination.path,
                                                   arguments.last_value_of("--rsync-path").value_or("rsync"),
                                                   options_without(arguments, {"--rsh", "--carry"}), side}};
    offer_file_list(arguments);
    Conversation conversation(request, ends.reporter, ends.given);
    conversation.await<proto::Started>();
    return relay(conversation, {});
}

bool names_daemon(const std::string& operand) {
    const auto remote = RemotePath::parse(operand);
    return operand.starts_with("rsync://") || (remote && remote->path.starts_with(':'));
}

std::vector<RemotePath> remote_operands(const RsyncArguments& arguments) {
    std::vector<RemotePath> remotes;
    for (const auto& operand : arguments.operands) {
        if (const auto remote = RemotePath::parse(operand); remote && !names_daemon(operand)) {
            remotes.push_back(*remote);
        } else if (operand.starts_with(':') && !operand.starts_with("::") && !remotes.empty() &&
                   &operand != &arguments.operands.back()) {
            // rsync's shorthand for another source on the same host.
            remotes.push_back({remotes.front().address, operand.substr(1)});
        }
    }
    return remotes;
}

void check_one_host(const std::vector<RemotePath>& sources) {
    const std::string first = sources.front().address.text();
    if (!std::ranges::all_of(sources,
                             [&](const RemotePath& other) { return other.address.text() == first; })) {
        proto::fail("all sources must be on one host");
    }
}

} // namespace

int rsync_main(const Strings& all_arguments) {
    Strings arguments = all_arguments;
    InventoryFlags inventory("");
    inventory.take_from(arguments);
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
    const std::vector<RemotePath> remotes = remote_operands(parsed);
    const bool uses_inventory = inventory.has_inventory() && !remotes.empty();
    if (remotes.size() < 2 || remotes.size() < parsed.operands.size()) {
        ShellCommand shell = remote_shell(parsed);
        if (uses_inventory) {
            check_one_host(remotes);
            shell.options = {};
            hosts_by_inventory(inventory, parsed, {remotes.front().address}).front().lend_to_children();
        }
        run_here(parsed, shell);
    }
    const std::vector<RemotePath> sources(remotes.begin(), remotes.end() - 1);
    check_one_host(sources);
    if (!uses_inventory) {
        return run_between_hosts(parsed, sources, remotes.back(),
                                 ends_by_ssh_config(parsed, sources.front(), remotes.back()));
    }
    const auto hosts =
        hosts_by_inventory(inventory, parsed, {sources.front().address, remotes.back().address});
    return run_between_hosts(
        parsed, sources, remotes.back(),
        {without_password(hosts[0]), without_password(hosts[1]), variables_for(hosts[0].destination())});
}

} // namespace client
