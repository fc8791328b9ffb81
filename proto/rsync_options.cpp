#include "proto/rsync_options.hpp"

#include "proto/base/failure.hpp"

#include <array>

namespace proto {
namespace {

using enum RsyncOptionKind::Allowed;
using enum RsyncOptionKind::Value;

constexpr std::string_view any_delete =
    "--delete --delete-after --delete-before --delete-delay --delete-during --delete-excluded";

/// Those of rsync 3.5 and of macOS's openrsync. One that is missing takes no value, and is never allowed.
constexpr auto rsync_option_kinds = std::to_array<RsyncOptionKind>({
    // What to copy and keep
    {"--acls -A", if_asked},
    {"--archive -a"},
    {"--atimes -U", if_asked},
    {"--chmod", never, text},
    {"--chown", never, text},
    {"--copy-as", never, text},
    {"--copy-devices", if_named},
    {"--crtimes -N", if_asked},
    {"-D", if_asked, none, "--archive --devices"},
    {"--dirs -d", always},
    {"--executability -E", if_asked},
    {"--extended-attributes", if_asked, none, "--executability"},
    {"--fake-super", if_asked},
    {"--group -g", if_asked, none, "--archive --chown --groupmap"},
    {"--groupmap", if_asked, text, "--chown"},
    {"--hard-links -H", if_asked},
    {"--iconv", always, text}, // the source's RSYNC_ICONV gives it too
    {"--numeric-ids", if_asked},
    {"--omit-dir-times -O", always},
    {"--omit-link-times -J", always},
    {"--open-noatime", always},
    {"--owner -o", if_asked, none, "--archive --chown --usermap"},
    {"--perms -p", if_asked, none, "--archive --acls"},
    {"--recursive -r", if_asked, none, "--archive --old-dirs"},
    {"--old-dirs --old-d"},
    {"--specials", if_asked, none, "--archive -D"},
    {"--super", if_asked},
    {"--times -t", if_asked, none, "--archive"},
    {"--usermap", if_asked, text, "--chown"},
    {"--write-devices", if_named},
    {"--xattrs -X", if_asked, none, "--fake-super"},
    // Links and paths
    {"--confine-root", never, path},
    {"--copy-dirlinks -k", if_asked},
    {"--copy-links -L", if_asked},
    {"--copy-unsafe-links", if_asked},
    {"--keep-dirlinks -K", if_asked},
    {"--links -l", if_asked, none, "--archive"},
    {"--mkpath", if_asked},
    {"--munge-links", if_asked},
    {"--no-implied-dirs --no-i-d", if_asked},
    {"--old-args"},
    {"--relative -R", if_asked, none, "--files-from"},
    {"--safe-links", always},
    {"--secluded-args --protect-args -s"},
    // Which files
    {"--checksum -c", if_asked},
    {"--cvs-exclude -C", if_asked},
    {"--exclude", never, text},
    {"--exclude-from", never, path},
    {"--existing --ignore-non-existing", if_asked},
    {"--files-from", if_asked, path},
    {"--filter -f", never, text},
    {"--from0 -0", always},
    {"--ignore-existing", if_asked},
    {"--ignore-missing-args", always},
    {"--ignore-times -I", if_asked},
    {"--include", never, text},
    {"--include-from", never, path},
    {"--max-size", if_asked, text},
    {"--min-size", if_asked, text},
    {"--modify-window -@", if_asked, text},
    {"--one-file-system -x", always},
    {"--prune-empty-dirs -m", if_asked},
    {"--size-only", if_asked},
    {"--update -u", if_asked},
    // Deleting
    {"--delete", if_asked, none, any_delete},
    {"--delete-after", if_asked, none, any_delete},
    {"--delete-before", if_asked, none, any_delete},
    {"--delete-delay", if_asked, none, any_delete},
    {"--delete-during --del", if_asked, none, any_delete},
    {"--delete-excluded", if_asked},
    {"--delete-missing-args", if_asked},
    {"--force", if_asked},
    {"--ignore-errors", if_asked},
    {"--max-delete", always, text},
    {"--remove-source-files --remove-sent-files", if_asked},
    // How files are written
    {"--append", if_asked, none, "--append-verify"},
    {"--backup -b", if_asked, none, "--backup-dir"},
    {"--backup-dir", if_asked, path},
    {"--cache", always},
    {"--compare-dest", if_asked, paths},
    {"--copy-dest", if_asked, paths},
    {"--delay-updates", if_asked},
    {"--fsync", always},
    {"--fuzzy -y", if_asked},
    {"--inplace", if_asked, none, "--append --append-verify --write-devices"},
    {"--link-dest", if_asked, paths},
    {"--partial", if_asked, none, "-P --delay-updates --partial-dir"},
    {"--partial-dir", if_asked, path},
    {"--preallocate", if_asked},
    {"--sparse -S", if_asked},
    {"--suffix", if_asked, path},
    {"--temp-dir -T", if_asked, path},
    // Doing less
    {"--dry-run -n", always},
    {"--list-only", always},
    {"--no-cache", always},
    {"--no-dirs --no-d", always},
    {"--no-inc-recursive --no-i-r", always},
    {"--no-recursive --no-r", always},
    {"--no-relative --no-R", always},
    {"--no-specials", always},
    {"--no-super", always},
    {"--only-write-batch", always, text},
    {"--read-batch", never, path},
    {"--write-batch", never, path},
    // How bytes travel
    {"--block-size -B", always, text},
    {"--bwlimit", always, text},
    {"--checksum-choice --cc", always, text},
    {"--checksum-seed", always, text},
    {"--compress -z", always},
    {"--compress-choice --zc", always, text},
    {"--compress-level --zl", always, text},
    {"--compress-threads --zt", always, text},
    {"--max-alloc", always, text},
    {"--new-compress", always},
    {"--no-whole-file --no-W", always},
    {"--old-compress", always},
    {"--protocol", never, text},
    {"--skip-compress", always, text},
    {"--stop-after --time-limit", never, text},
    {"--stop-at", always, text},
    {"--timeout", always, text},
    {"--use-qsort", always},
    {"--whole-file -W", always},
    // Messages
    {"--8-bit-output -8", always},
    {"--debug", if_asked, text},
    {"--human-readable -h", always},
    {"--info", always, text},
    {"--log-file", never, path},
    {"--log-file-format", never, text},
    {"--msgs2stderr", always},
    {"--no-msgs2stderr", always},
    {"--out-format --log-format", always, text},
    {"--outbuf", never, text},
    {"--quiet -q", always},
    {"--stats", always},
    {"--stderr", always, text},
    {"--verbose -v", always},
    // Reaching the server
    {"--address", never, text},
    {"--config", never, path},
    {"--contimeout", never, text},
    {"--dparam", never, text},
    {"--early-input", never, path},
    {"--password-file", never, path},
    {"--port", never, text},
    {"--remote-option -M", never, text},
    {"--rsh -e", never, text},
    {"--rsync-path", never, text},
    {"--sockopts", never, text},
});

bool is_among(std::string_view names, std::string_view name) {
    return !contains(name, " ") && contains(cat(' ', names, ' '), cat(' ', name, ' '));
}

RsyncOption option_spelt(const std::string& spelling) {
    const auto* kind = std::ranges::find_if(rsync_option_kinds,
                                            [&](const auto& row) { return is_among(row.names, spelling); });
    if (kind == rsync_option_kinds.end()) {
        return {.name = spelling, .spelling = spelling};
    }
    return {.name = std::string(kind->names.substr(0, kind->names.find(' '))),
            .spelling = spelling,
            .kind = *kind};
}

std::string take_word(std::span<const std::string>& words) {
    return std::exchange(words, words.subspan(1)).front();
}

void take_value(RsyncOption& option, std::span<const std::string>& words) {
    if (words.empty()) {
        fail("rsync's ", option.spelling, " needs a value");
    }
    option.value = take_word(words);
    option.value_is_own_word = true;
}

/// `--no-perms` and `--no-p` both take back `--perms`.
bool takes_back(const RsyncOption& option, std::string_view name) {
    constexpr std::string_view prefix = "--no-";
    const std::string rest = option.name.starts_with(prefix) ? option.name.substr(prefix.size()) : "";
    return !rest.empty() && option_spelt((rest.size() == 1 ? "-" : "--") + rest).name == name;
}

} // namespace

Strings RsyncOption::words() const {
    if (!value) {
        return {spelling};
    }
    return is_short() ? Strings{spelling, *value} : Strings{cat(spelling, '=', *value)};
}

std::vector<RsyncOption> take_rsync_options(std::span<const std::string>& words) {
    const std::string word = take_word(words);
    std::vector<RsyncOption> options;
    if (word.starts_with("--")) {
        const auto equals = word.find('=');
        RsyncOption& option = options.emplace_back(option_spelt(word.substr(0, equals)));
        if (equals != std::string::npos) {
            option.value = word.substr(equals + 1);
        } else if (option.kind.value != none) {
            take_value(option, words);
        }
        return options;
    }
    for (std::size_t at = 1; word.starts_with('-') && at < word.size(); ++at) {
        RsyncOption& option = options.emplace_back(option_spelt({'-', word[at]}));
        if (option.kind.value != none && at + 1 == word.size()) {
            take_value(option, words);
        } else if (option.kind.value != none) {
            option.value = word.substr(at + (word[at + 1] == '=' ? 2 : 1));
            break;
        }
    }
    return options;
}

RsyncArguments RsyncArguments::parse(const Strings& words) {
    RsyncArguments parsed;
    std::span<const std::string> rest(words);
    while (!rest.empty() && rest.front() != "--") {
        const std::string& word = rest.front();
        const auto options = take_rsync_options(rest);
        parsed.options.insert(parsed.options.end(), options.begin(), options.end());
        if (options.empty()) {
            parsed.operands.push_back(word);
        }
    }
    parsed.operands.insert(parsed.operands.end(), rest.begin() + (rest.empty() ? 0 : 1), rest.end());
    return parsed;
}

Strings RsyncArguments::values_of(std::string_view name) const {
    Strings values;
    for (const RsyncOption& option : options) {
        if (option.name == name && option.value) {
            values.push_back(*option.value);
        }
    }
    return values;
}

std::optional<std::string> RsyncArguments::last_value_of(std::string_view name) const {
    const Strings values = values_of(name);
    return values.empty() ? std::nullopt : std::optional(values.back());
}

bool RsyncArguments::produces(std::string_view name) const {
    const std::string_view implied_by = option_spelt(std::string(name)).kind.implied_by;
    bool is_given = false;
    for (const RsyncOption& option : options) {
        const bool implies = is_among(implied_by, option.name);
        // rsync works out most implications after it has read every option, but `-a` as it goes.
        if (implies && option.name != "--archive") {
            return true;
        }
        is_given = (is_given || implies || option.name == name) && !takes_back(option, name);
    }
    return is_given;
}

} // namespace proto
