#include "broker/delegation/rsync/rsync_command.hpp"

#include "proto/base/failure.hpp"

#include <array>
#include <map>

namespace broker {
namespace {

using proto::cat;
using proto::fail;
using proto::RsyncOption;
using Allowed = proto::RsyncOptionKind::Allowed;
using Value = proto::RsyncOptionKind::Value;

bool is_rsync(const std::string& program) {
    constexpr std::array<std::string_view, 7> folders{"",
                                                      "/usr/bin/",
                                                      "/bin/",
                                                      "/usr/local/bin/",
                                                      "/opt/homebrew/bin/",
                                                      "/opt/local/bin/",
                                                      "/usr/pkg/bin/"};
    return std::ranges::any_of(folders,
                               [&](std::string_view folder) { return program == cat(folder, "rsync"); });
}

/// To a server, the value of `-e` lists the client's capabilities.
bool lists_capabilities(const RsyncOption& option) {
    return option.spelling == "-e" && !option.value_is_own_word;
}

/// Which options a client may send at all, and only in the form in which rsync does.
Allowed allowance_of(const RsyncOption& option) {
    if (lists_capabilities(option)) {
        return Allowed::always;
    }
    const bool has_stray_value = option.value && option.kind.value == Value::none;
    const bool is_odd_bundle = option.is_short() && (option.value_is_own_word || option.names_path());
    return has_stray_value || is_odd_bundle ? Allowed::never : option.kind.allowed;
}

[[noreturn]] void refuse(const RsyncOption& option) {
    fail("rsync's ", proto::printable(option.spelling), " is not allowed");
}

/// The target's shell must make neither more options nor a secret of a value.
void check_value(const RsyncOption& option, const ShellWord& value) {
    const bool could_add_options =
        value.may_multiply && (value.starts_with_expansion || value.text.starts_with('-'));
    const bool is_safe =
        option.names_path() ? !(could_add_options && option.value_is_own_word) : !value.has_variable;
    if (!is_safe || (option.is_short() && !proto::is_made_of(value.text, "-.@"))) {
        fail("rsync's ", option.spelling, " cannot take the value ", option.value.value_or(value.text));
    }
}

/// A path that stays a path, even where a wildcard finds a file that is named like an option.
std::string quoted_path(const ShellWord& path) {
    const bool starts_with_wildcard = path.starts_with_expansion && path.text.find_first_of("*?[") == 0;
    return cat(starts_with_wildcard || path.text.starts_with('-') ? "./" : "", path.quoted);
}

/// Whether the source's words are the user's own text, as a shell reads it. An rsync before 3.2.4, and
/// openrsync, leave a path to the remote shell unquoted.
bool spells(std::span<const ShellWord> asked, const std::string& given, const RsyncPermit& permit) {
    try {
        return !asked.empty() && !permit.arguments.produces("--secluded-args") &&
               std::ranges::equal(split_shell_words(given), asked, {}, &ShellWord::quoted,
                                  &ShellWord::quoted);
    } catch (const proto::Failure&) {
        return false;
    }
}

/// The user's values for an option, as the far end is given them.
proto::Strings values_for(const RsyncOption& option, const proto::RsyncArguments& given) {
    proto::Strings values = given.values_of(option.name);
    if (values.empty() || option.kind.value == Value::paths) {
        return values;
    }
    const std::string& last = values.back();
    if (option.name == "--files-from") {
        // A list on the far end is written `:path` or `host:path`. Any other is read from the client, as `-`.
        return {last.find(':') < last.find('/') ? last.substr(last.find(':') + 1) : "-"};
    }
    if (option.name == "--max-delete" && last == "0") {
        return {"-1"}; // as an old server would take 0 for no limit
    }
    return {last};
}

/// Writes the options of a target's command, from those that a source sends and those that the user gave.
class PermittedOptions {
public:
    explicit PermittedOptions(const RsyncPermit& permit)
        : permit_(permit), given_(permit.arguments),
          remote_(proto::RsyncArguments::parse(given_.values_of("--remote-option"))) {}

    /// The options of one word. `value` is the next word if that belongs to them, and `as_sent` is both.
    void add(const std::vector<RsyncOption>& options, const std::optional<ShellWord>& value,
             const std::string& as_sent) {
        for (const RsyncOption& option : options) {
            check(option);
            ++uses_[option.name];
        }
        const RsyncOption& last = options.back();
        if (options.size() == 1 && last.value && is_passed_on(last)) {
            --uses_[last.name]; // it is none of the user's own values
            const std::string name = last.is_short() ? last.name : last.spelling;
            text_ += ' ' + option_path_word(cat(name, '=', *last.value)).quoted;
        } else if (last.value && !last.is_short() && is_users_to_choose(last)) {
            text_ += ' ' + with_users_value(last, value);
        } else {
            text_ += ' ' + as_sent;
        }
    }

    /// With any option that protects the target's files, and that the source has left out.
    [[nodiscard]] std::string text() const {
        std::string all = text_;
        if (permit_.direction == proto::Direction::pull) {
            return all;
        }
        for (const std::string name :
             {"--backup", "--existing", "--ignore-existing", "--safe-links", "--update"}) {
            all += given_.produces(name) && !uses_.contains(name) ? ' ' + name : "";
        }
        for (const std::string name : {"--backup-dir", "--max-delete"}) {
            if (const auto value = given_.last_value_of(name); value && !uses_.contains(name)) {
                all += cat(' ', name, name == "--backup-dir" ? ' ' : '=', option_path_word(*value).quoted);
            }
        }
        return all;
    }

    /// Whether the user gave the far end this very option, with `-M`.
    [[nodiscard]] bool is_passed_on(const RsyncOption& option) const {
        return std::ranges::any_of(remote_.options, [&](const RsyncOption& given) {
            return given.name == option.name && given.value == option.value;
        });
    }

private:
    void check(const RsyncOption& option) const {
        const Allowed allowed = is_passed_on(option) ? Allowed::always : allowance_of(option);
        if (allowed == Allowed::never) {
            refuse(option);
        }
        if (allowed != Allowed::always && !given_.produces(option.name)) {
            fail("rsync's ", option.spelling, " reaches outside what this copy was granted");
        }
    }

    /// The other values change only messages, or how bytes travel.
    [[nodiscard]] bool is_users_to_choose(const RsyncOption& option) const {
        const bool is_limit = option.kind.allowed == Allowed::if_asked || option.name == "--max-delete";
        return option.names_path() || (is_limit && given_.last_value_of(option.name));
    }

    [[nodiscard]] std::string with_users_value(const RsyncOption& option,
                                               const std::optional<ShellWord>& asked) const {
        const proto::Strings values = values_for(option, given_);
        if (uses_.at(option.name) > values.size()) {
            fail("rsync's ", option.spelling, " comes more often than this copy was granted");
        }
        const std::string& value = values[uses_.at(option.name) - 1];
        const bool is_as_given = asked && option.names_path() && spells({&*asked, 1}, value, permit_);
        return cat(option.name, asked && option.names_path() ? ' ' : '=',
                   is_as_given ? asked->quoted : option_path_word(value).quoted);
    }

    const RsyncPermit& permit_;
    const proto::RsyncArguments& given_;
    const proto::RsyncArguments remote_;
    std::map<std::string, std::size_t> uses_;
    std::string text_;
};

} // namespace

RsyncCommand RsyncCommand::parse(std::string_view command) {
    const std::vector<ShellWord> words = split_shell_words(command);
    proto::Strings texts;
    std::ranges::transform(words, std::back_inserter(texts), &ShellWord::text);
    std::span<const std::string> rest(texts);
    const auto next_word = [&] { return words.end() - std::ssize(rest); };

    RsyncCommand parsed;
    parsed.read_program(rest);
    while (!rest.empty() && rest.front() != ".") {
        OptionWord read{.word = *next_word()};
        read.options = proto::take_rsync_options(rest);
        if (read.options.empty()) {
            fail("rsync's ", read.word.text, " is not allowed");
        }
        if (read.options.back().value_is_own_word) {
            read.value = next_word()[-1];
        }
        if (read.word.text == "--sender") {
            parsed.sender_ = true;
        } else {
            parsed.option_words_.push_back(std::move(read));
        }
    }
    if (rest.empty()) {
        fail("the command has no paths");
    }
    parsed.paths_.assign(next_word() + 1, words.end());
    return parsed;
}

void RsyncCommand::read_program(std::span<const std::string>& words) {
    const auto take = [&] { return words.empty() ? "" : std::exchange(words, words.subspan(1)).front(); };
    program_ = take();
    sudo_ = program_ == "sudo";
    if (sudo_) {
        program_ = take();
    }
    std::string user;
    if (sudo_ && program_ == "-u") {
        user = take();
        quoted_sudo_user_ = proto::shell_quote(user);
        program_ = take();
    }
    if (!is_rsync(program_) || take() != "--server" || user.starts_with('-')) {
        fail("only rsync's server may be run");
    }
}

std::string RsyncCommand::OptionWord::quoted() const {
    const RsyncOption& last = options.back();
    if (last.name == "--only-write-batch") {
        return last.name + "=X"; // as rsync sends it, since the file is the client's
    }
    if (!value) {
        return word.quoted;
    }
    // A path stays a word of its own, as `~` expands only at the start of one.
    return cat(word.quoted, last.names_path() || last.is_short() ? ' ' : '=', value->quoted);
}

std::string RsyncCommand::quoted_paths() const {
    std::string paths;
    bool could_be_options = false;
    for (const ShellWord& path : paths_) {
        const std::string quoted = quoted_path(path);
        could_be_options = could_be_options || (path.starts_with_expansion && !quoted.starts_with("./"));
        paths += ' ' + quoted;
    }
    return (could_be_options ? " -- ." : " .") + paths;
}

bool RsyncCommand::has_option(std::string_view name) const {
    return std::ranges::any_of(option_words_, [&](const OptionWord& word) {
        return std::ranges::find(word.options, name, &RsyncOption::name) != word.options.end();
    });
}

std::string RsyncCommand::rebuild() const {
    const std::string as_user = quoted_sudo_user_.empty() ? "" : cat("-u ", quoted_sudo_user_, ' ');
    std::string command =
        cat(sudo_ ? "sudo " + as_user : "", program_, " --server", sender_ ? " --sender" : "");
    for (const OptionWord& word : option_words_) {
        for (const RsyncOption& option : word.options) {
            if (const Allowed allowed = allowance_of(option);
                allowed == Allowed::never || allowed == Allowed::if_named) {
                refuse(option);
            }
        }
        check_value(word.options.back(), word.value.value_or(word.word));
        command += ' ' + word.quoted();
    }
    return command + quoted_paths();
}

std::string RsyncCommand::arguments_under(const RsyncPermit& permit) const {
    const proto::RsyncArguments& given = permit.arguments;
    const bool pulls = permit.direction == proto::Direction::pull;
    if (sender_ != pulls || sudo_) {
        fail("this grant is only for ", pulls ? "fetching " : "sending to ", permit.path);
    }
    if (given.produces("--dry-run") && !has_option("--dry-run")) {
        fail("this grant is only for a dry run");
    }
    PermittedOptions options(permit);
    for (const OptionWord& word : option_words_) {
        if (word.options.size() > 1 || !options.is_passed_on(word.options.back())) {
            check_value(word.options.back(), word.value.value_or(word.word));
        }
        options.add(word.options, word.value, word.quoted());
    }
    const std::string arguments = cat(" --server", sender_ ? " --sender" : "", options.text());
    if (spells(paths_, permit.path, permit)) {
        return arguments + quoted_paths();
    }
    const std::string path = permit.path.empty() ? "." : permit.path;
    // With --old-args, the user writes for the remote shell.
    return cat(arguments, " . ", given.produces("--old-args") ? path : quoted_path(remote_path_word(path)));
}

} // namespace broker
