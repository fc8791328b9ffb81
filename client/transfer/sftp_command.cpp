#include "client/transfer/sftp_command.hpp"

#include <span>

namespace client::sftp {
namespace {

using Existing = transfer::CopyOptions::Existing;
using Verb = Command::Verb;

/// OpenSSH's sftp reads a longer line in pieces.
constexpr std::size_t max_line_bytes = 2046;
constexpr std::string_view blanks = " \t\r\v\f";

struct Name {
    std::string_view word;
    Verb verb;
    bool resumes = false;
};

constexpr auto names = std::to_array<Name>({
    {"get", Verb::get},
    {"mget", Verb::get},
    {"reget", Verb::get, true},
    {"put", Verb::put},
    {"mput", Verb::put},
    {"reput", Verb::put, true},
    {"bye", Verb::quit},
    {"exit", Verb::quit},
    {"quit", Verb::quit},
});

bool is_wildcard(char letter) {
    return letter == '*' || letter == '?' || letter == '[';
}

/// What a backslash and `letter` stand for in a glob pattern.
std::string escaped(char letter, char quote) {
    if (quote == 0) {
        return proto::cat(is_wildcard(letter) || letter == '\\' ? "\\" : "", letter);
    }
    return proto::cat(letter == quote ? "" : is_wildcard(letter) ? R"(\\\)" : "\\", letter);
}

/// Takes one word off `rest` by sftp's rules, as a glob pattern. Nothing if a quote or backslash is left
/// open.
std::optional<std::string> take_word(std::string_view& rest) {
    std::string word;
    char quote = 0;
    for (; !rest.empty() && (quote != 0 || (!proto::has(blanks, rest[0]) && rest[0] != '#'));
         rest.remove_prefix(1)) {
        const char letter = rest[0];
        if (letter == '\\' && rest.size() == 1) {
            return std::nullopt;
        }
        if (letter == '\\') {
            rest.remove_prefix(1);
            word += escaped(rest[0], quote);
        } else if (quote == 0 ? letter == '\'' || letter == '"' : letter == quote) {
            quote = quote == 0 ? letter : '\0';
        } else {
            word += proto::cat(quote != 0 && is_wildcard(letter) ? "\\" : "", letter);
        }
    }
    return quote == 0 ? std::optional(word) : std::nullopt;
}

std::optional<proto::Strings> split_words(std::string_view rest) {
    proto::Strings words;
    while (true) {
        rest.remove_prefix(std::min(rest.find_first_not_of(blanks), rest.size()));
        if (rest.empty() || rest[0] == '#') {
            return words;
        }
        const auto word = take_word(rest);
        if (!word || word->empty() || word->starts_with('~')) {
            return std::nullopt;
        }
        words.push_back(*word);
    }
}

std::string without_glob_escapes(std::string_view word) {
    std::string path;
    for (std::size_t at = 0; at < word.size(); ++at) {
        if (word[at] == '\\' && at + 1 < word.size() && (is_wildcard(word[at + 1]) || word[at + 1] == '\\')) {
            ++at;
        }
        path += word[at];
    }
    return path;
}

bool read_operands(std::span<const std::string> words, Command& command) {
    for (; !words.empty() && words[0].starts_with('-'); words = words.subspan(1)) {
        const auto apply = [&](char letter) { return apply_flag(letter, command.options); };
        if (words[0].size() == 1 || !std::ranges::all_of(words[0].substr(1), apply)) {
            return false;
        }
    }
    if (words.empty() || words.size() > 2) {
        return false;
    }
    command.pattern = words[0];
    if (words.size() == 2) {
        command.target = without_glob_escapes(words[1]);
    }
    return true;
}

} // namespace

bool apply_flag(char letter, transfer::CopyOptions& options) {
    switch (letter) {
    case 'a': options.existing = Existing::resume; return true;
    case 'f': options.sync = true; return true;
    case 'p':
    case 'P': options.preserve = true; return true;
    case 'r':
    case 'R': options.recursive = true; return true;
    default: return false;
    }
}

std::optional<Command> Command::parse(std::string_view line, const transfer::CopyOptions& defaults) {
    if (line.size() > max_line_bytes || proto::has(line, '\0')) {
        return std::nullopt;
    }
    line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
    const std::string_view prefix = line.substr(0, line.find_first_not_of("-@"));
    Command command{
        .echoed = !proto::has(prefix, '@'), .may_fail = proto::has(prefix, '-'), .options = defaults};
    const auto words = split_words(line.substr(prefix.size()));
    if (!words || words->empty()) {
        return words ? std::optional(command) : std::nullopt;
    }
    const auto* name = std::ranges::find(names, proto::lower(words->front()), &Name::word);
    if (name == names.end()) {
        return std::nullopt;
    }
    command.verb = name->verb;
    command.options.existing = name->resumes ? Existing::resume : defaults.existing;
    const bool understood =
        name->verb == Verb::quit ? words->size() == 1 : read_operands(std::span(*words).subspan(1), command);
    return understood ? std::optional(command) : std::nullopt;
}

} // namespace client::sftp
