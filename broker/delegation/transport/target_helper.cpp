#include "broker/delegation/transport/target_helper.hpp"

#include "broker/log/log.hpp"
#include "broker/ssh/splice.hpp"
#include "delegation_scripts.hpp"

#include <map>

namespace broker {
namespace {

using proto::cat;

constexpr Duration search_timeout = 10s;
constexpr Duration search_memory = 5min;
constexpr std::size_t max_search_output_bytes = 8 << 10;
constexpr std::string_view python_marker = "ssh-broker-python=";

/// What a connection has learnt, by launcher.
struct KnownPythons : std::map<std::string, std::pair<std::string, Time>> {};

std::string file_name_of(const std::string& path) {
    return path.substr(path.rfind('/') + 1);
}

/// Whether the word only changes how the next program runs, and may as well be put in front of Python.
bool is_launcher_word(const ShellWord& word, const std::string& previous) {
    const proto::Strings launchers{"sudo", "doas", "nice", "ionice", "env", "exec", "timeout", "nocache"};
    const bool is_value = proto::has(proto::Strings{"-u", "-g", "-n", "-c", "timeout"}, previous) &&
                          !proto::contains(word.text, "rsync");
    const bool is_assignment = word.text.find('=') < word.text.find('/');
    return proto::has(launchers, file_name_of(word.text)) || word.text.starts_with('-') || is_value ||
           is_assignment;
}

bool follows_links(const RsyncPermit& permit) {
    const bool pulls = permit.direction == proto::Direction::pull;
    const proto::Strings options =
        pulls ? proto::Strings{"--copy-links", "--copy-dirlinks", "--copy-unsafe-links"}
              : proto::Strings{"--keep-dirlinks", "--no-implied-dirs"};
    const auto remote_options = proto::RsyncArguments::parse(permit.arguments.values_of("--remote-option"));
    return std::ranges::any_of(options, [&](const std::string& name) {
        return permit.arguments.produces(name) || remote_options.produces(name);
    });
}

/// A Python literal, whatever the bytes.
std::string python_bytes(std::string_view text) {
    return cat("bytes.fromhex('", proto::hex(text), "')");
}

/// The file of each rule such as `dir-merge /.rules` or `:- .gitignore`, and the one that `-F` stands for.
std::string per_directory_filter_files(const proto::RsyncArguments& arguments) {
    std::string list = python_bytes(".rsync-filter");
    for (const std::string& rule : arguments.values_of("--filter")) {
        if (rule.starts_with(':') || rule.starts_with("dir-merge")) {
            list += ", " + python_bytes(rule.substr(rule.find_first_of(" _") + 1));
        }
    }
    return cat('[', list, ']');
}

std::string helper_source(const proto::RsyncArguments& arguments) {
    const std::array<std::pair<std::string_view, std::string_view>, 4> modules{{{"reach", scripts::reach},
                                                                                {"program", scripts::program},
                                                                                {"kernel", scripts::kernel},
                                                                                {"launch", scripts::launch}}};
    std::string source = "import sys\n";
    for (const auto& [name, text] : modules) {
        source += cat("module = sys.modules['", name, "'] = type(sys)('", name, "')\nexec(compile(r'''", text,
                      "''', '<ssh-broker>', 'exec'), vars(module))\n");
    }
    return cat(source, "module.run(", per_directory_filter_files(arguments), ")\n");
}

/// Runs the next `size` bytes of stdin, and leaves the rest to rsync. Its first argument goes to stderr. It
/// has no character that any login shell would act on inside single quotes.
std::string loader(std::size_t size) {
    return cat(
        "'import os,sys;os.write(2,sys.argv[1].encode());n=", size,
        ";b=bytearray();[b.extend(os.read(0,n-len(b))) for _ in range(n) if len(b)<n];exec(bytes(b))'");
}

} // namespace

std::optional<TargetHelper> TargetHelper::for_permit(const RsyncPermit& permit, const std::string& arguments,
                                                     const std::optional<SudoDialogue>& sudo) {
    TargetHelper helper;
    helper.earlier_commands_ = permit.program.substr(0, permit.program.find_last_of(";&|\n") + 1);
    const std::string_view earlier = helper.earlier_commands_;
    const bool comes_in_turn =
        earlier.empty() || ((earlier.ends_with("&&") || earlier.ends_with(';')) && !sudo);
    if (follows_links(permit) || !comes_in_turn) {
        return std::nullopt;
    }
    proto::Strings own_words;
    try {
        std::string previous;
        for (const ShellWord& word : split_shell_words(permit.program.substr(earlier.size()))) {
            if (own_words.empty() && is_launcher_word(word, previous)) {
                helper.launcher_ += word.quoted + ' ';
            } else {
                helper.rsync_command_ += ' ' + word.quoted;
                own_words.push_back(word.text);
            }
            previous = word.text;
        }
        // Any other word would be a program that runs rsync in its own way, as `docker exec app rsync` does.
        const auto own = proto::RsyncArguments::parse(own_words);
        const auto hides_path = [](const auto& option) { return option.is_short() && option.names_path(); };
        if (own.operands.size() != 1 || std::ranges::any_of(own.options, hides_path)) {
            return std::nullopt;
        }
    } catch (const proto::Failure&) {
        return std::nullopt;
    }
    helper.rsync_command_ += arguments;
    helper.source_ = helper_source(permit.arguments);
    helper.sudo_ = sudo;
    return helper;
}

std::optional<std::string> TargetHelper::known_python(PooledConnection& host) const {
    const auto& known = host.attached<KnownPythons>();
    const auto found = known.find(launcher_);
    const bool is_fresh = found != known.end() && Clock::now() < found->second.second + search_memory;
    return is_fresh ? std::optional(found->second.first) : std::nullopt;
}

Task<std::string> TargetHelper::look_for_python(const LeasedChannel& session) const {
    // Without a password, sudo must not count a failed attempt. A Mac's python3 may offer to install itself.
    const bool must_not_ask = !sudo_ && SudoDialogue::suits(launcher_);
    const std::string launcher = sudo_          ? sudo_->with_prompt(launcher_)
                                 : must_not_ask ? "sudo -n" + launcher_.substr(launcher_.find(' '))
                                                : launcher_;
    Channel& channel = *session.channel;
    const std::size_t exec =
        request_exec(channel, cat("test -d /proc/self && ", launcher,
                                  "python3 -I -S -c 'import ctypes,sys;assert sys.version_info>=(3,6);"
                                  "print(sys.argv[1]+sys.executable)' ",
                                  python_marker));
    if (sudo_) {
        co_await sudo_->hold(session, exec);
    }
    channel.write_eof();
    Condition changed;
    channel.on_change(changed.waker());
    const Time deadline = Clock::now() + search_timeout;
    while (!channel.eof() && !channel.gone() && channel.reply(exec) != false && Clock::now() < deadline &&
           channel.output().size() < max_search_output_bytes) {
        collect_errors(channel, nullptr);
        co_await changed.wait(std::min(deadline, session.lease->keep_alive(channel)));
    }
    const std::string host = session.lease->pooled().origin.host.endpoint.address().text();
    if (!channel.eof() && !channel.error().empty()) {
        proto::fail("lost the connection to the target ", host, ": ", channel.error());
    }
    const std::string_view said = proto::trim(channel.output().view());
    std::string python(said.starts_with(python_marker) ? said.substr(python_marker.size()) : "");
    if (!python.starts_with('/') || !proto::is_made_of(python, "_./+-")) {
        log::info("the rsync on ", host, " is not confined, as `", launcher_, "python3` does not run there");
        python.clear();
    }
    session.lease->pooled().attached<KnownPythons>()[launcher_] = {python, Clock::now()};
    co_return python;
}

std::string TargetHelper::command(const std::string& python) const {
    return cat(earlier_commands_, earlier_commands_.empty() ? "" : " ",
               sudo_ ? sudo_->with_prompt(launcher_) : launcher_, python, " -I -S -c ",
               loader(source_.size()), ' ', sudo_ ? sudo_->ready_word() : "''", rsync_command_);
}

} // namespace broker
