#include "broker/delegation/transport/target_helper.hpp"

#include "broker/delegation/transport/host_deadline.hpp"
#include "broker/delegation/transport/python_program.hpp"
#include "delegation_scripts.hpp"

namespace broker {
namespace {

using proto::cat;

constexpr Duration start_timeout = 30s;
constexpr std::size_t max_helper_error_bytes = 16 << 10;
/// launch.py writes this and its means, on a line of stderr, just before it becomes rsync.
constexpr std::string_view confined_word = "ssh-broker-confined:";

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
        pulls ? proto::Strings{"--copy-links", "--copy-dirlinks", "--copy-unsafe-links", "--files-from"}
              : proto::Strings{"--keep-dirlinks", "--no-implied-dirs"};
    const auto remote_options = proto::RsyncArguments::parse(permit.arguments.values_of("--remote-option"));
    return std::ranges::any_of(options, [&](const std::string& name) {
        return permit.arguments.produces(name) || remote_options.produces(name);
    });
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
    return python_program({{"reach", scripts::reach},
                           {"program", scripts::program},
                           {"kernel", scripts::kernel},
                           {"launch", scripts::launch}},
                          per_directory_filter_files(arguments));
}

} // namespace

std::optional<TargetHelper> TargetHelper::for_permit(const RsyncPermit& permit, const std::string& arguments,
                                                     const std::optional<SudoDialogue>& sudo) {
    TargetHelper helper;
    helper.program_ = permit.program;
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

std::string TargetHelper::command() const {
    // Without a password, sudo must not count a failed attempt.
    const bool must_not_ask = !sudo_ && SudoDialogue::suits(launcher_);
    const std::string launcher = sudo_          ? sudo_->with_prompt(launcher_)
                                 : must_not_ask ? "sudo -n" + launcher_.substr(launcher_.find(' '))
                                                : launcher_;
    // A Mac's python3 may offer to install itself. And the user's own commands should not run in vain.
    const std::string rehearsal =
        earlier_commands_.empty() ? "" : cat(" && ", launcher, "python3 -I -S -c 'import ctypes'");
    return cat("test -d /proc/self", rehearsal, " || exit 1; ", earlier_commands_, ' ', launcher,
               "python3 -I -S -c '", python_loader(source_.size()), "' _", sudo_ ? sudo_->ready_word() : "",
               rsync_command_);
}

Task<std::optional<std::string>> TargetHelper::confine(const LeasedChannel& session,
                                                       std::size_t exec_request) const {
    Channel& channel = *session.channel;
    if (sudo_) {
        co_await sudo_->hold(session, exec_request);
    }
    Condition changed;
    channel.on_change(changed.waker());
    std::string_view unsent = source_;
    unsent.remove_prefix(channel.write(unsent));
    for (HostDeadline deadline(session.lease->connection(), start_timeout, changed.waker()); true;) {
        const Time keepalive = session.lease->keep_alive(channel);
        unsent.remove_prefix(channel.write(unsent));
        const std::string heard(channel.errors().view());
        const std::size_t start = heard.find(confined_word);
        if (const std::size_t end = heard.find('\n', start); end != std::string::npos) {
            channel.errors().clear();
            channel.errors().append(heard.substr(0, start) + heard.substr(end + 1));
            co_return heard.substr(0, end).substr(start + confined_word.size());
        }
        if (!channel.eof() && !channel.error().empty()) {
            proto::fail("lost the connection to the target ",
                        session.lease->pooled().origin.host.endpoint.address().text(), ": ", channel.error());
        }
        const bool has_ended = channel.eof() || channel.gone() || channel.reply(exec_request) == false;
        if (has_ended || deadline.has_passed() || heard.size() > max_helper_error_bytes) {
            co_return std::nullopt;
        }
        co_await changed.wait(std::min(keepalive, deadline.next_check()));
    }
}

} // namespace broker
