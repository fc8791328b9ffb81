#include "broker/delegation/rsync_command.hpp"

#include "proto/base/failure.hpp"

#include <array>

namespace broker {
namespace {

using proto::cat;
using proto::fail;

// What rsync's client sends to its server, less what runs commands (--daemon, --config), writes a file of its
// own (--log-file, --write-batch), opens devices (--write-devices) or hides the paths (-s).
constexpr std::string_view short_flags = "ACDEHIJKLNORSUWXbcdgklmnopqrtuvxyz0123456789@B";
constexpr std::string_view long_flags = " append copy-unsafe-links delay-updates delete delete-after "
                                        "delete-before delete-delay delete-during delete-excluded"
                                        " delete-missing-args existing fake-super force from0 fsync fuzzy "
                                        "group hard-links ignore-errors ignore-existing"
                                        " ignore-missing-args ignore-times inplace links list-only mkpath "
                                        "msgs2stderr munge-links new-compress no-W no-i-r"
                                        " no-msgs2stderr no-r no-relative no-specials "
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

bool is_bundle(std::string_view word) {
    return word.starts_with('-') && !word.starts_with("--");
}

/// `e` takes the rest of a bundle as its value, which lists the client's capabilities.
std::string_view flags_in(std::string_view bundle) {
    return bundle.substr(0, bundle.find('e')).substr(1);
}

void check_bundle(std::string_view bundle) {
    if (bundle.starts_with("-@-") && proto::parse_number(bundle.substr(3))) {
        return; // a negative --modify-window
    }
    const std::string_view flags = flags_in(bundle);
    if (const auto at = flags.find_first_not_of(short_flags); at != std::string_view::npos) {
        fail("rsync's -", proto::printable(flags.substr(at, 1)), " is not allowed");
    }
    // These would take the next word for their value.
    const bool lacks_value = bundle == cat('-', flags, 'e') || bundle.ends_with('B') || bundle.ends_with('@');
    if (bundle == "-" || lacks_value || !proto::is_made_of(bundle, "-.@")) {
        fail("rsync's ", bundle, " is not allowed");
    }
}

/// rsync tidies a path before it sends it.
bool is_same_path(std::string_view one, std::string_view other) {
    const auto components = [](std::string_view path) {
        proto::Strings parts = proto::split(path, "/");
        std::erase(parts, ".");
        return parts;
    };
    return one.starts_with('/') == other.starts_with('/') && components(one) == components(other);
}

/// What the user's own options ask of the far end.
class UserOptions {
public:
    explicit UserOptions(const proto::Strings& words) : words_(words) {}

    [[nodiscard]] bool has_flag(std::string_view name, char letter = '\0') const {
        return std::ranges::any_of(words_, [&](const std::string& word) {
            return word == name || (is_bundle(word) && proto::has(word, letter));
        });
    }

    [[nodiscard]] proto::Strings values_of(const std::string& name, char letter = '\0') const {
        proto::Strings values;
        for (auto word = words_.begin(); word != words_.end(); ++word) {
            const auto in_bundle = is_bundle(*word) ? word->find(letter) : std::string::npos;
            const bool value_follows = *word == name || (is_bundle(*word) && in_bundle == word->size() - 1);
            if (value_follows && word + 1 != words_.end()) {
                values.push_back(word[1]);
            } else if (word->starts_with(name + '=')) {
                values.push_back(word->substr(name.size() + 1));
            } else if (in_bundle != std::string::npos) {
                values.push_back(word->substr(in_bundle + 1));
            }
        }
        return values;
    }

    /// An option for the far end alone, with `-M`.
    [[nodiscard]] bool passes_on(const std::string& name, const std::optional<std::string>& value) const {
        return proto::has(values_of("--remote-option", 'M'), value ? cat(name, '=', *value) : name);
    }

    [[nodiscard]] bool names_path(const std::string& name, const std::string& path) const {
        return std::ranges::any_of(values_of(name, name == "--temp-dir" ? 'T' : '\0'),
                                   [&](std::string_view given) {
                                       // A list of files is the far end's only if it is written `:path`.
                                       const bool is_list = name == "--files-from";
                                       return is_list ? given == ':' + path : is_same_path(given, path);
                                   });
    }

    [[nodiscard]] bool ask_for(const std::string& name, const std::optional<std::string>& value) const {
        if (passes_on(name, value)) {
            return true;
        }
        if (is_bundle(name)) {
            return has_flag("--keep-dirlinks", 'K');
        }
        if (value) {
            return listed(long_paths, name) && names_path(name, *value);
        }
        return listed(" copy-devices no-implied-dirs write-devices ", name) && has_flag(name);
    }

private:
    const proto::Strings& words_;
};

/// A path that stays a path, even where a wildcard finds a file that is named like an option.
std::string quoted_path(const ShellWord& path) {
    const bool starts_with_wildcard = path.starts_with_expansion && path.text.find_first_of("*?[") == 0;
    return cat(starts_with_wildcard || path.text.starts_with('-') ? "./" : "", path.quoted);
}

} // namespace

class RsyncCommand::Parser {
public:
    explicit Parser(std::string_view command) : words_(split_shell_words(command)) {}

    RsyncCommand parse() {
        read_program();
        for (ShellWord word = take(); word.text != "."; word = take()) {
            if (word.quoted.empty()) {
                fail("the command has no paths");
            } else if (word.text == "--sender") {
                command_.sender_ = true;
            } else {
                command_.options_.push_back(read_option(word));
            }
        }
        command_.paths_.assign(words_.begin() + static_cast<std::ptrdiff_t>(next_), words_.end());
        return command_;
    }

private:
    using Scope = Option::Scope;

    /// An empty word after the last.
    ShellWord take() { return next_ < words_.size() ? words_[next_++] : ShellWord(); }

    void read_program() {
        command_.program_ = take().text;
        command_.sudo_ = command_.program_ == "sudo";
        if (command_.sudo_) {
            command_.program_ = take().text;
        }
        std::string user;
        if (command_.sudo_ && command_.program_ == "-u") {
            user = take().text;
            command_.quoted_sudo_user_ = proto::shell_quote(user);
            command_.program_ = take().text;
        }
        if (!is_rsync(command_.program_) || take().text != "--server" || user.starts_with('-')) {
            fail("only rsync's server may be run");
        }
    }

    Option read_option(const ShellWord& word) {
        if (is_bundle(word.text)) {
            check_bundle(word.text);
            const bool keeps_links = proto::has(flags_in(word.text), 'K');
            return {keeps_links ? Scope::any_file : Scope::inside_path, word.text, {}, word.text};
        }
        const auto equals = word.text.find('=');
        const std::string name = word.text.substr(0, equals);
        const bool names_path = listed(long_paths, name);
        const bool takes_value = names_path || listed(long_values, name);
        Option option{Scope::unlisted, name, {}, word.quoted};
        ShellWord value = word;
        if (equals != std::string::npos) {
            option.value = word.text.substr(equals + 1);
        } else if (takes_value) {
            value = take();
            option.value = value.text;
            // A path stays a word of its own, as `~` expands only at the start of one.
            option.quoted = cat(name, names_path ? ' ' : '=', value.quoted);
        }
        const bool could_add_options =
            value.may_multiply && (value.starts_with_expansion || value.text.starts_with('-'));
        if ((value.has_variable && !names_path) ||
            (could_add_options && names_path && equals == std::string::npos)) {
            fail("rsync's ", name, " cannot take the value ", option.value.value_or(""));
        }
        option.scope = scope_of(option);
        return option;
    }

    static Scope scope_of(const Option& option) {
        if (!option.value) {
            const bool follows_links = option.name == "--no-implied-dirs";
            return follows_links                     ? Scope::any_file
                   : listed(long_flags, option.name) ? Scope::inside_path
                                                     : Scope::unlisted;
        }
        if (listed(long_values, option.name) || (option.name == "--files-from" && option.value == "-")) {
            return Scope::inside_path;
        }
        // Even a relative path is no safer: the source can plant a symbolic link under the destination.
        return listed(long_paths, option.name) ? Scope::any_file : Scope::unlisted;
    }

    std::vector<ShellWord> words_;
    std::size_t next_ = 0;
    RsyncCommand command_;
};

RsyncCommand RsyncCommand::parse(std::string_view command) {
    return Parser(command).parse();
}

std::string RsyncCommand::quoted_options() const {
    std::string text = sender_ ? " --server --sender" : " --server";
    for (const Option& option : options_) {
        text += ' ' + option.quoted;
    }
    return text;
}

std::string RsyncCommand::rebuild() const {
    if (const auto option = std::ranges::find(options_, Option::Scope::unlisted, &Option::scope);
        option != options_.end()) {
        fail("rsync's ", option->name, " is not allowed");
    }
    std::string paths;
    bool could_be_options = false;
    for (const ShellWord& path : paths_) {
        const std::string quoted = quoted_path(path);
        could_be_options = could_be_options || (path.starts_with_expansion && !quoted.starts_with("./"));
        paths += ' ' + quoted;
    }
    const std::string as_user = quoted_sudo_user_.empty() ? "" : cat("-u ", quoted_sudo_user_, ' ');
    return cat(sudo_ ? "sudo " + as_user : "", program_, quoted_options(), could_be_options ? " -- ." : " .",
               paths);
}

std::string RsyncCommand::rebuild(const RsyncPermit& permit) const {
    if (sender_ || sudo_) {
        fail("this grant is only for sending to ", permit.path);
    }
    const UserOptions user(permit.options);
    for (const Option& option : options_) {
        if (option.scope != Option::Scope::inside_path && !user.ask_for(option.name, option.value)) {
            fail("rsync's ", is_bundle(option.name) ? "-K" : option.name,
                 option.scope == Option::Scope::unlisted ? " is not allowed"
                                                         : " reaches outside " + permit.path);
        }
    }
    const std::string path = permit.path.empty() ? "." : permit.path;
    // With --old-args, the user writes for the remote shell.
    return cat(permit.program, quoted_options(), " . ",
               user.has_flag("--old-args") ? path : quoted_path(remote_path_word(path)));
}

} // namespace broker
