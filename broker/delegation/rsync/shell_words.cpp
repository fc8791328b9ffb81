#include "broker/delegation/rsync/shell_words.hpp"

#include "proto/base/failure.hpp"

namespace broker {
namespace {

constexpr std::string_view blanks = " \t";
constexpr std::string_view wildcards = "*?[]";

bool is_ascii(char letter) {
    return static_cast<unsigned char>(letter) < 0x80;
}

[[noreturn]] void refuse_character(char letter) {
    proto::fail("the command has the shell character ", proto::printable({&letter, 1}));
}

void add_literal(ShellWord& word, char letter) {
    const std::string_view alone(&letter, 1);
    if (letter == '\0' || letter == '\n') {
        refuse_character(letter);
    }
    if (!is_ascii(letter) || proto::is_made_of(alone, "_-./:@+")) {
        word.quoted += letter;
    } else if (!word.quoted.empty() && !is_ascii(word.quoted.back())) {
        // In GBK or Shift JIS, a backslash here would be the second half of a character.
        word.quoted += proto::shell_quote(alone);
    } else {
        // As rsync does it, which is also the only quoting that rrsync understands.
        word.quoted += proto::cat('\\', letter);
    }
    word.text += letter;
}

void add_unquoted(ShellWord& word, char letter) {
    if (proto::has(std::string_view(";&|<>()`"), letter) || (letter == '#' && word.quoted.empty())) {
        refuse_character(letter);
    }
    if (static_cast<unsigned char>(letter) < ' ') {
        add_literal(word, letter);
        return;
    }
    if (proto::has(std::string_view("*?[{"), letter)) {
        word.may_multiply = true;
        word.starts_with_expansion = word.starts_with_expansion || word.text.empty();
    }
    word.quoted += letter;
    word.text += letter;
}

/// Literally, and as rsync would quote it. A user's text may hold a newline, unlike a source's.
void add_users_letter(ShellWord& word, char letter) {
    if (letter == '\n') {
        word.text += letter;
        word.quoted += "'\n'";
    } else if (proto::has(std::string_view("^%,="), letter)) {
        add_unquoted(word, letter);
    } else {
        add_literal(word, letter);
    }
}

/// bash turns `{Z..a}` into the characters between, a backquote among them, and then acts on that.
void check_ranges(const std::string& quoted) {
    for (auto dots = quoted.find("..", quoted.find('{')); dots != std::string::npos;
         dots = quoted.find("..", dots + 1)) {
        const auto first = static_cast<unsigned char>(quoted[dots - 1]);
        const auto last = static_cast<unsigned char>(quoted[dots + 2]);
        if ((std::isupper(first) && std::islower(last)) || (std::islower(first) && std::isupper(last))) {
            refuse_character('{');
        }
    }
}

class WordReader {
public:
    explicit WordReader(std::string_view command) : rest_(command) {}

    std::optional<ShellWord> next() {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(blanks), rest_.size()));
        if (rest_.empty()) {
            return std::nullopt;
        }
        ShellWord word;
        while (!rest_.empty() && !proto::has(blanks, rest_.front())) {
            switch (const char letter = take(' ')) {
            case '\\': add_literal(word, take(letter)); break;
            case '\'': read_single_quoted(word); break;
            case '"': read_double_quoted(word); break;
            case '$': read_variable(word); break;
            default: add_unquoted(word, letter);
            }
        }
        check_ranges(word.quoted);
        word.quoted = word.quoted.empty() ? "''" : word.quoted;
        return word;
    }

private:
    /// At the end of the command, it refuses `opener` for being left open.
    char take(char opener) {
        if (rest_.empty()) {
            refuse_character(opener);
        }
        return std::exchange(rest_, rest_.substr(1)).front();
    }

    void read_single_quoted(ShellWord& word) {
        for (char letter = take('\''); letter != '\''; letter = take('\'')) {
            add_literal(word, letter);
        }
    }

    void read_double_quoted(ShellWord& word) {
        for (char letter = take('"'); letter != '"'; letter = take('"')) {
            if (letter == '`') {
                refuse_character(letter);
            } else if (letter == '$') {
                read_variable(word);
            } else {
                const bool escapes = letter == '\\' && rest_.find_first_of("$`\"\\") == 0;
                add_literal(word, escapes ? take('"') : letter);
            }
        }
    }

    /// Only `$NAME` and `${NAME}`.
    void read_variable(ShellWord& word) {
        const bool braced = rest_.starts_with('{');
        rest_.remove_prefix(braced ? 1 : 0);
        std::string name;
        while (!rest_.empty() && proto::is_made_of(rest_.substr(0, 1), "_")) {
            name += take('$');
        }
        if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) ||
            (braced && take('$') != '}')) {
            refuse_character('$');
        }
        word.has_variable = true;
        word.starts_with_expansion = word.starts_with_expansion || word.text.empty();
        word.text += braced ? proto::cat("${", name, '}') : '$' + name;
        word.quoted += proto::cat("\"$", name, '"');
    }

    std::string_view rest_;
};

} // namespace

std::vector<ShellWord> split_shell_words(std::string_view command) {
    std::vector<ShellWord> words;
    for (WordReader reader(command); auto word = reader.next();) {
        words.push_back(std::move(*word));
    }
    return words;
}

ShellWord remote_path_word(std::string_view path) {
    ShellWord word;
    for (std::size_t at = 0; at < path.size(); ++at) {
        if (path[at] == '\\' && at + 1 < path.size() && proto::has(wildcards, path[at + 1])) {
            add_literal(word, path[++at]);
        } else if (proto::has(wildcards, path[at]) || path[at] == '~') {
            add_unquoted(word, path[at]);
        } else {
            add_users_letter(word, path[at]);
        }
    }
    return word;
}

ShellWord option_path_word(std::string_view path) {
    ShellWord word;
    for (const char letter : path) {
        if (letter == '~' && word.text.empty()) {
            add_unquoted(word, letter);
        } else {
            add_users_letter(word, letter);
        }
    }
    word.quoted = word.quoted.empty() ? "''" : word.quoted;
    return word;
}

} // namespace broker
