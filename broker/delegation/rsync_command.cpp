#include "broker/delegation/rsync_command.hpp"

#include "proto/failure.hpp"

#include <array>

namespace broker {
namespace {

using proto::cat;
using proto::fail;
using proto::shell_quote;

constexpr std::string_view ssh_flags_with_value = "BbcDEeFIiJLlmOoPpQRSWw";

// What rsync's client sends to its server, less what runs commands (--daemon, --config), writes a file of its
// own (--log-file, --write-batch), opens devices (--write-devices) or hides the paths (-s).
constexpr std::string_view short_flags = "ACDEHIJKLNORSUWXbcdgklmnopqrtuvxyz0123456789@";
constexpr std::string_view long_flags = " append copy-unsafe-links delay-updates delete delete-after "
                                        "delete-before delete-delay delete-during delete-excluded"
                                        " delete-missing-args existing fake-super force from0 fsync fuzzy "
                                        "group hard-links ignore-errors ignore-existing"
                                        " ignore-missing-args ignore-times inplace links list-only mkpath "
                                        "msgs2stderr munge-links new-compress no-W no-i-r"
                                        " no-implied-dirs no-msgs2stderr no-r no-relative no-specials "
                                        "numeric-ids old-compress one-file-system open-noatime owner"
                                        " partial perms preallocate recursive remove-sent-files "
                                        "remove-source-files safe-links size-only specials stats super"
                                        " times use-qsort ";
constexpr std::string_view long_values = " block-size bwlimit checksum-choice checksum-seed compress-choice "
                                         "compress-level compress-threads debug groupmap iconv info"
                                         " log-format max-alloc max-delete max-size min-size modify-window "
                                         "only-write-batch skip-compress stderr stop-at timeout usermap ";
constexpr std::string_view long_paths =
    " backup-dir compare-dest copy-dest files-from link-dest partial-dir suffix temp-dir ";

bool listed(std::string_view list, std::string_view option) {
    return option.starts_with("--") && !proto::contains(option, " ") &&
           proto::contains(list, cat(' ', option.substr(2), ' '));
}

/// A word as a shell would see it, and the same word quoted again with its wildcards left live.
struct Word {
    std::string text;
    std::string glob;
};

/// rsync protects a character with a backslash. An unprotected operator could only be meant for a shell.
std::vector<Word> split_words(std::string_view command) {
    std::vector<Word> words;
    std::string literal;
    bool in_word = false;
    const auto end_literal = [&] {
        if (!literal.empty()) {
            words.back().glob += shell_quote(std::exchange(literal, {}));
        }
    };
    for (std::size_t at = 0; at < command.size(); ++at) {
        const bool escaped = command[at] == '\\' && at + 1 < command.size();
        const char letter = command[escaped ? ++at : at];
        if (!escaped && (letter == ' ' || letter == '\t')) {
            end_literal();
            in_word = false;
            continue;
        }
        if (letter == '\0' || letter == '\n' ||
            (!escaped && proto::has(std::string_view(";&|<>()`$'\"\\"), letter))) {
            fail("the command has the shell character ", proto::printable({&letter, 1}));
        }
        if (!std::exchange(in_word, true)) {
            words.emplace_back();
        }
        const bool in_home = !escaped && words.back().text == words.back().glob &&
                             (words.back().text.empty() ? letter == '~'
                                                        : words.back().text.starts_with('~') &&
                                                              !proto::contains(words.back().text, "/") &&
                                                              proto::is_made_of({&letter, 1}, "_-./"));
        words.back().text += letter;
        if (in_home || (!escaped && proto::has(std::string_view("*?[]"), letter))) {
            end_literal();
            words.back().glob += letter;
        } else {
            literal += letter;
        }
    }
    end_literal();
    return words;
}

/// A literal path, but for a leading `~`.
std::string quote_path(std::string_view path) {
    const auto home = path.substr(0, path.find('/'));
    if (!home.starts_with('~') || !proto::is_made_of(home.substr(1), "_-.")) {
        return shell_quote(path.starts_with('-') ? cat("./", path) : path);
    }
    return path.size() <= home.size() + 1 ? std::string(path)
                                          : cat(home, '/', shell_quote(path.substr(home.size() + 1)));
}

void check_bundle(std::string_view bundle) {
    // `e` takes the rest as its value: the client's capabilities.
    const auto flags = bundle.substr(1, bundle.find('e') - 1);
    for (const char flag : flags) {
        if (!proto::has(short_flags, flag) && flag != 'B') {
            fail("rsync's -", proto::printable({&flag, 1}), " is not allowed");
        }
    }
    if (bundle.size() < 2 || flags.size() + 2 == bundle.size() || bundle.ends_with('B') ||
        !proto::is_made_of(bundle, "-.@")) {
        fail("rsync's ", bundle, " is not allowed");
    }
}

/// Whether the user's own arguments, where a long option has its value attached, ask for this.
bool user_gave(const proto::Strings& arguments, const std::string& name,
               const std::optional<std::string>& value) {
    const auto bare = [](const std::string& path) { return path.substr(0, path.find_last_not_of('/') + 1); };
    for (auto word = arguments.begin(); word != arguments.end(); ++word) {
        const bool is_bundle = word->starts_with('-') && !word->starts_with("--");
        if (bare(*word) == (value ? bare(cat(name, '=', *value)) : name) ||
            (is_bundle && name == "--keep-dirlinks" && proto::contains(*word, "K")) ||
            (is_bundle && name == "--temp-dir" && word->ends_with('T') && word + 1 != arguments.end() &&
             word[1] == value)) {
            return true;
        }
    }
    return false;
}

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

} // namespace

SshCall SshCall::parse(const proto::Strings& arguments) {
    SshCall call;
    std::string port;
    auto next = arguments.begin();
    for (; next != arguments.end() && next->starts_with('-') && *next != "--"; ++next) {
        const auto at = next->find_first_of(ssh_flags_with_value);
        if (at == std::string::npos) {
            continue;
        }
        char flag = (*next)[at];
        std::string value = next->substr(at + 1);
        if (value.empty() && next + 1 != arguments.end()) {
            value = *++next;
        }
        if (const auto words = proto::split(value, " =\t\""); flag == 'o' && words.size() == 2) {
            flag = proto::lower(words[0]) == "port" ? 'p' : proto::lower(words[0]) == "user" ? 'l' : 'o';
            value = words[1];
        }
        port = flag == 'p' && port.empty() ? value : port;
        call.address.user = flag == 'l' && call.address.user.empty() ? value : call.address.user;
    }
    next += next != arguments.end() && *next == "--" ? 1 : 0;
    const auto address = next != arguments.end() ? proto::Address::parse(*next) : std::nullopt;
    if (!address || address->host.starts_with('-') || !proto::is_made_of(address->host, "._-:%")) {
        fail("it names no host");
    }
    call.address = {call.address.user.empty() ? address->user : call.address.user,
                    proto::lower(address->host), proto::parse_port(port).value_or(0)};
    if (!proto::is_made_of(call.address.user, "._-@$\\") || (!port.empty() && call.address.port == 0)) {
        fail("it names an impossible user or port");
    }
    call.command = proto::join({next + 1, arguments.end()}, " ");
    return call;
}

RsyncCommand RsyncCommand::parse(std::string_view command) {
    const std::vector<Word> words = split_words(command);
    auto next = words.begin();
    const auto take = [&] { return next == words.end() ? "" : (next++)->text; };

    RsyncCommand parsed;
    parsed.program_ = take();
    parsed.sudo_ = parsed.program_ == "sudo";
    if (parsed.sudo_) {
        parsed.program_ = take();
    }
    if (parsed.sudo_ && parsed.program_ == "-u") {
        parsed.sudo_user_ = take();
        parsed.program_ = take();
    }
    if (!is_rsync(parsed.program_) || take() != "--server" || parsed.sudo_user_.starts_with('-')) {
        fail("only rsync's server may be run");
    }
    for (std::string word = take(); word != "."; word = take()) {
        const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : word.size());
        if (word == "--sender") {
            parsed.sender_ = true;
        } else if (listed(long_values, name) || listed(long_paths, name)) {
            parsed.options_.push_back({name, name == word ? take() : word.substr(name.size() + 1)});
        } else if (word.starts_with('-') && !word.starts_with("--")) {
            check_bundle(word);
            parsed.options_.push_back({word});
        } else if (listed(long_flags, word)) {
            parsed.options_.push_back({word});
        } else {
            fail(word.empty() ? "the command has no paths" : cat("rsync's ", name, " is not allowed"));
        }
    }
    for (; next != words.end(); ++next) {
        // A wildcard at the start could expand to a file that is named like an option.
        const bool may_start_with_dash = next->glob.find_first_of("*?[") == 0 || next->text.starts_with('-');
        parsed.quoted_paths_.push_back(parsed.sender_ ? cat(may_start_with_dash ? "./" : "", next->glob)
                                                      : quote_path(next->text));
    }
    return parsed;
}

std::string RsyncCommand::quoted_options() const {
    std::string text = sender_ ? " --server --sender" : " --server";
    for (const Option& option : options_) {
        text += ' ' + shell_quote(option.value ? cat(option.name, '=', *option.value) : option.name);
    }
    return text + " .";
}

std::string RsyncCommand::rebuild() const {
    const std::string sudo =
        sudo_ ? cat("sudo ", sudo_user_.empty() ? "" : cat("-u ", shell_quote(sudo_user_), ' ')) : "";
    return cat(sudo, program_, quoted_options(), quoted_paths_.empty() ? "" : " ",
               proto::join(quoted_paths_, " "));
}

std::string RsyncCommand::rebuild_for_delivery(const std::string& program, const std::string& path,
                                               const proto::Strings& arguments) const {
    if (sender_ || sudo_) {
        fail("this grant is only for sending to ", path);
    }
    // Even a relative path is no safer: the source can plant a symbolic link under the destination.
    for (const Option& option : options_) {
        const bool is_bundle = !option.name.starts_with("--");
        const bool keeps_links =
            is_bundle && proto::contains(option.name.substr(0, option.name.find('e')), "K");
        if (keeps_links || option.name == "--no-implied-dirs" || listed(long_paths, option.name)) {
            const std::string name = keeps_links ? "--keep-dirlinks" : option.name;
            if (!user_gave(arguments, name, option.value)) {
                fail("rsync's ", keeps_links ? "-K" : name, " reaches outside ", path);
            }
        }
    }
    return cat(program, quoted_options(), ' ', quote_path(path.empty() ? "." : path));
}

} // namespace broker
