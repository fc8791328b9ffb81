#include "broker/delegation/rsync_command.hpp"

#include "proto/base/failure.hpp"

#include <array>

namespace broker {
namespace {

using proto::cat;
using proto::fail;

// What rsync's client sends to its server, less what runs commands (--daemon, --config), writes a file of its
// own (--log-file, --write-batch), opens devices (--write-devices) or hides the paths (-s).
constexpr std::string_view short_flags = "ACDEHIJKLNORSUWXbcdghklmnopqrtuvxyz0123456789@B";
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
// macOS's rsync is openrsync, which spells some of those out, and has a few more.
constexpr std::string_view openrsync_flags = " backup cache dirs executability extended-attributes "
                                             "ignore-non-existing no-cache no-dirs no-super prune-empty-dirs "
                                             "relative ";
// With these, a sender reads or removes more than the files under its path.
constexpr std::string_view wide_sender_flags = " copy-unsafe-links remove-sent-files remove-source-files ";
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
            return {Scope::inside_path, word.text, {}, word.text};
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
        if (name == "--only-write-batch") {
            option.quoted = name + "=X"; // as rsync sends it, since the file is the client's
        }
        option.scope = scope_of(option);
        return option;
    }

    static Scope scope_of(const Option& option) {
        if (!option.value) {
            if (option.name == "--no-implied-dirs") {
                return Scope::any_file;
            }
            const bool is_known = listed(long_flags, option.name) || listed(openrsync_flags, option.name);
            return is_known ? Scope::inside_path : Scope::unlisted;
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

std::string RsyncCommand::rebuild() const {
    if (const auto option = std::ranges::find(options_, Option::Scope::unlisted, &Option::scope);
        option != options_.end()) {
        fail("rsync's ", option->name, " is not allowed");
    }
    const std::string as_user = quoted_sudo_user_.empty() ? "" : cat("-u ", quoted_sudo_user_, ' ');
    return cat(sudo_ ? "sudo " + as_user : "", program_, quoted_options(), quoted_paths());
}

bool RsyncCommand::has_letter(char letter) const {
    return std::ranges::any_of(options_, [&](const Option& option) {
        return is_bundle(option.name) && proto::has(flags_in(option.name), letter);
    });
}

void RsyncCommand::check(const Option& option, const RsyncPermit& permit) const {
    const bool widens_sender =
        sender_ && (listed(wide_sender_flags, option.name) || option.name == "--files-from");
    if ((option.scope == Option::Scope::inside_path && !widens_sender) ||
        permit.passes_on(option.name, option.value)) {
        return;
    }
    const bool can_be_vouched_for =
        option.scope != Option::Scope::unlisted || listed(" copy-devices write-devices ", option.name);
    const bool is_vouched_for =
        option.value ? permit.names_path(option.name, *option.value) : permit.has_flag(option.name);
    if (!can_be_vouched_for || !is_vouched_for) {
        fail("rsync's ", option.name,
             option.scope == Option::Scope::unlisted ? " is not allowed" : " reaches outside " + permit.path);
    }
}

std::string RsyncCommand::arguments_under(const RsyncPermit& permit) const {
    const bool pulls = permit.direction == proto::Direction::pull;
    if (sender_ != pulls || sudo_) {
        fail("this grant is only for ", pulls ? "fetching " : "sending to ", permit.path);
    }
    for (const Option& option : options_) {
        check(option, permit);
    }
    const auto check_link_option = [&](char letter, std::string_view name) {
        if (has_letter(letter) && !permit.has_flag(name, letter) && !permit.passes_on(cat('-', letter), {})) {
            fail("rsync's -", letter, " reaches outside ", permit.path);
        }
    };
    check_link_option('K', "--keep-dirlinks");
    if (sender_) {
        check_link_option('L', "--copy-links");
        check_link_option('k', "--copy-dirlinks");
    }
    if (permit.has_flag("--dry-run") && !has_letter('n')) {
        fail("this grant is only for a dry run");
    }
    if (permit.is_spelt_by(paths_)) {
        return quoted_options() + quoted_paths();
    }
    const std::string path = permit.path.empty() ? "." : permit.path;
    // With --old-args, the user writes for the remote shell.
    return cat(quoted_options(), " . ",
               permit.has_flag("--old-args") ? path : quoted_path(remote_path_word(path)));
}

} // namespace broker
