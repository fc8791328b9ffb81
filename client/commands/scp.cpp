#include "client/ansible_support/calls.hpp"
#include "client/commands/entry_points.hpp"
#include "client/config/command_line.hpp"
#include "client/config/rsync_syntax.hpp"
#include "client/system/getopt.hpp"
#include "client/system/io.hpp"
#include "client/transfer/copier.hpp"
#include "client/transfer/engine.hpp"
#include "client/transfer/local_store.hpp"

namespace client {
namespace {

using namespace transfer;

/// Any other flag is left to OpenSSH's scp.
constexpr std::string_view scp_flags = "346BCTpqrsvc:i:o:F:J:P:";

struct Operand {
    std::optional<proto::Address> host;
    std::string typed; ///< the path, for messages
    std::string path;

    [[nodiscard]] std::string host_text() const { return host ? host->text() : ""; }
};

/// A command line whose sources are all in one place.
struct ScpCall {
    CommandLine ssh;
    CopyOptions options{.existing = CopyOptions::Existing::overwrite, .follow_links = true};
    Meter::Mode meter = Meter::Mode::on_terminal;
    std::vector<Operand> sources;
    Operand target;

    void apply(const FlagReader::Flag& flag);
};

void ScpCall::apply(const FlagReader::Flag& flag) {
    switch (flag.letter) {
    case '3':
    case 's':
    case 'T': break;
    case 'B': ssh.given.options.add("BatchMode", "yes"); break;
    case 'P': ssh.apply('p', flag.value); break;
    case 'p': options.preserve = true; break;
    case 'r': options.recursive = true; break;
    case 'q': meter = Meter::Mode::hidden; [[fallthrough]];
    default: ssh.apply(flag.letter, flag.value);
    }
}

Operand parse_operand(const std::string& word) {
    const auto remote = RemotePath::parse(word);
    if (!remote) {
        if (word.empty() || word.find(':') < word.find('/')) {
            proto::fail("neither a host nor a plain path");
        }
        return {std::nullopt, word, word};
    }
    std::string path = remote->path;
    if (word.starts_with("scp://") || proto::has(path, '{') ||
        (path.starts_with('~') && path != "~" && !path.starts_with("~/"))) {
        proto::fail("a URI, braces or another user's home");
    }
    // The server starts in the home directory.
    if (path.starts_with('~')) {
        path.erase(0, path.find_first_not_of('/', 1));
    }
    const std::string host = word.substr(0, word.size() - remote->path.size() - 1);
    return {parse_destination(host), remote->path.empty() ? "." : remote->path, path.empty() ? "." : path};
}

/// Fails for whatever is left to OpenSSH's scp.
ScpCall parse_scp_call(const proto::Strings& arguments) {
    ScpCall call;
    FlagReader reader(arguments, scp_flags);
    while (const auto flag = reader.next()) {
        call.apply(*flag);
    }
    std::ranges::transform(reader.rest(), std::back_inserter(call.sources), parse_operand);
    if (call.sources.size() < 2) {
        proto::fail("no target");
    }
    call.target = call.sources.back();
    call.sources.pop_back();
    for (const Operand& source : call.sources) {
        if (source.host_text() != call.sources.front().host_text() ||
            (!source.host && (!call.target.host || ::access(source.path.c_str(), F_OK) != 0))) {
            proto::fail("sources in several places, a local copy or a missing file");
        }
    }
    if (!call.target.host && call.sources.size() > 1 && !is_local_directory(call.target.path)) {
        proto::fail("no directory for several sources");
    }
    return call;
}

/// Carries out a call. Each way says whether everything was copied.
class Copy {
public:
    Copy(const ScpCall& call, Engine& engine, Console& console)
        : call_(call), engine_(engine), console_(console) {}

    bool run() {
        return !call_.sources.front().host ? to_host() : call_.target.host ? across() : from_host();
    }

private:
    bool to_host();
    bool from_host();
    bool across();
    std::vector<Match> find_sources(Store& server);

    const ScpCall& call_;
    Engine& engine_;
    Console& console_;
    LocalStore local_;
    bool found_all_ = true;
};

bool Copy::to_host() {
    std::vector<Match> matches;
    for (const Operand& source : call_.sources) {
        matches.push_back({source.path, local_.stat(source.path, Store::Links::follow).take().value});
    }
    const std::string& target = call_.target.path;
    RemoteStore& server = engine_.connect(*call_.target.host);
    Copier copier(local_, server, upload, call_.options, console_);
    Probe probe = engine_.await(copier.probe(server, target, matches));
    if (matches.size() > 1 && !std::exchange(probe.is_directory, true)) {
        const std::uint32_t mode = (matches.front().attributes.mode.value_or(0) & ACCESSPERMS) | S_IRWXU;
        if (const Refusal refusal = engine_.await(server.make_directory(target, mode)); !refusal.empty()) {
            return console_.complain("remote mkdir \"", target, "\": ", refusal.text);
        }
    }
    std::vector<CopyJob> jobs = copier.plan(matches, target, probe);
    for (CopyJob& job : jobs) {
        const bool is_tree = call_.options.recursive && job.attributes.is_directory();
        job.failure_message = proto::cat("failed to upload ", is_tree ? "directory " : "file ", job.source,
                                         " to ", call_.target.typed);
    }
    return engine_.await(copier.copy(std::move(jobs)));
}

std::vector<Match> Copy::find_sources(Store& server) {
    const auto note = [this](const std::string& path, const Refusal& refusal) {
        console_.complain("remote readdir(\"", path, "\"): ", refusal.text);
    };
    std::vector<Future<std::vector<Match>>> asked;
    for (const Operand& source : call_.sources) {
        asked.push_back(glob(server, source.path, note));
    }
    std::vector<Match> matches;
    for (std::size_t index = 0; index < asked.size(); ++index) {
        const Operand& source = call_.sources[index];
        std::vector<Match> found = engine_.await(asked[index]);
        // As in a shell, a pattern that matches nothing stands for itself.
        if (found.empty()) {
            found = engine_.await(look_up(server, source.path));
        }
        if (found.empty()) {
            found_all_ = console_.complain(source.typed, ": ", proto::error_text(ENOENT));
        }
        matches.insert(matches.end(), found.begin(), found.end());
    }
    return matches;
}

bool Copy::from_host() {
    RemoteStore& server = engine_.connect(*call_.sources.front().host);
    const std::vector<Match> matches = find_sources(server);
    const std::string& target = call_.target.path;
    if (matches.size() > 1 && !is_local_directory(target)) {
        if (::access(target.c_str(), F_OK) == 0) {
            return console_.complain("Multiple files match pattern, but destination \"", target,
                                     "\" is not a directory");
        }
        if (const Refusal refusal = local_.make_directory(target, ACCESSPERMS).take(); !refusal.empty()) {
            return console_.complain("local mkdir \"", target, "\": ", refusal.text);
        }
    }
    Copier copier(server, local_, download, call_.options, console_);
    return engine_.await(copier.copy(copier.plan(matches, target, {is_local_directory(target)}))) &&
           found_all_;
}

bool Copy::across() {
    RemoteStore& origin = engine_.connect(*call_.sources.front().host);
    RemoteStore& destination = engine_.connect(*call_.target.host);
    auto examining = destination.stat(call_.target.path, Store::Links::follow);
    const std::vector<Match> matches = find_sources(origin);
    const Probe probe{engine_.await(examining).value.is_directory()};
    if (!probe.is_directory && (matches.size() > 1 || call_.sources.size() > 1)) {
        return console_.complain(call_.target.typed, ": destination is not a directory");
    }
    Copier copier(origin, destination, between_hosts, call_.options, console_);
    return engine_.await(copier.copy(copier.plan(matches, call_.target.path, probe))) && found_all_;
}

/// The exit status, or nothing if a host needs OpenSSH's ssh.
std::optional<int> run(const ScpCall& call) {
    Console console("scp: ", call.meter);
    CommandLine line = call.ssh;
    adapt_to_ansible(line);
    Engine engine(line.given, console);
    try {
        return Copy(call, engine, console).run() ? 0 : 1;
    } catch (const proto::Failure& failure) {
        return engine.report(failure);
    }
}

} // namespace

int scp_main(const proto::Strings& arguments) {
    if (arguments == proto::Strings{"--help"}) {
        print("usage: broker-scp [scp options] SOURCE... TARGET\n\n"
              "Stands in for scp, over the connections that the broker holds. `man scp` has the options.\n");
        return 0;
    }
    ScpCall call;
    try {
        call = parse_scp_call(arguments);
    } catch (const proto::Failure&) {
        // It either can do this, or has the words for what is wrong with it.
        exec_stock("scp", arguments);
    }
    if (const auto status = run(call)) {
        return *status;
    }
    exec_stock("scp", arguments);
}

} // namespace client
