#include "proto/base/text.hpp"

#include "proto/base/failure.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <numeric>

namespace proto {
namespace {

struct TimeUnit {
    char letter;
    std::int64_t seconds;
};
constexpr std::array<TimeUnit, 5> time_units{{{'w', 604800}, {'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}}};

/// The length of the printable UTF-8 character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
    const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
    if (byte(0) < 0x80) {
        return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
    }
    const std::size_t length = byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : 2;
    if (byte(0) < 0xc2 || byte(0) > 0xf4 || text.size() < length) {
        return 0;
    }
    char32_t code = byte(0) & (0x7fU >> length);
    for (std::size_t at = 1; at < length; ++at) {
        if ((byte(at) & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (byte(at) & 0x3fU);
    }
    // Below these are overlong forms and, for two bytes, the C1 controls.
    constexpr std::array<char32_t, 5> lowest{0, 0, 0xa0, 0x800, 0x10000};
    const bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    const bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return code < lowest.at(length) || reorders_text || !is_character ? 0 : length;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t at = 1; at < row.size(); ++at) {
            const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
            diagonal = row[at];
            row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
        }
    }
    return row.back();
}

} // namespace

std::string lower(std::string_view text) {
    std::string out(text);
    for (char& letter : out) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return out;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n\f";
    const auto first = text.find_first_not_of(blanks);
    return first == std::string_view::npos ? ""
                                           : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string out;
    for (const char byte : bytes) {
        out += digits[static_cast<unsigned char>(byte) >> 4];
        out += digits[byte & 0xf];
    }
    return out;
}

Strings split(std::string_view text, std::string_view separators) {
    Strings pieces;
    for (auto word = take_word(text, separators); !word.empty(); word = take_word(text, separators)) {
        pieces.emplace_back(word);
    }
    return pieces;
}

std::string join(const Strings& pieces, std::string_view separator) {
    std::string out;
    for (const auto& piece : pieces) {
        out += &piece == pieces.data() ? "" : separator;
        out += piece;
    }
    return out;
}

Lines::Lines(std::string_view text, std::string_view file) : rest_(text) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        fail(Cause::malformed, file, " is saved as UTF-16; save it as UTF-8");
    }
    if (constexpr std::string_view byte_order_mark = "\xef\xbb\xbf"; text.starts_with(byte_order_mark)) {
        rest_.remove_prefix(byte_order_mark.size());
    }
}

std::optional<std::string_view> Lines::next() {
    if (rest_.empty()) {
        return std::nullopt;
    }
    const auto is_line_end = [](char letter) { return letter == '\n' || letter == '\r'; };
    const std::string_view line(rest_.begin(), std::ranges::find_if(rest_, is_line_end));
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest_.size(), 1));
    return line;
}

std::vector<char*> pointers_to(Strings& strings) {
    std::vector<char*> pointers;
    for (auto& string : strings) {
        pointers.push_back(string.data());
    }
    pointers.push_back(nullptr);
    return pointers;
}

std::string_view take_word(std::string_view& text, std::string_view separators) {
    text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
    const std::string_view word = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(word.size());
    return word;
}

bool is_made_of(std::string_view text, std::string_view others) {
    return std::ranges::all_of(text, [&](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) || has(others, letter);
    });
}

std::string printable(std::string_view text, std::string_view kept) {
    std::string out;
    while (!text.empty()) {
        const std::size_t length = has(kept, text[0]) ? 1 : printable_length(text);
        if (length == 0) {
            const auto byte = static_cast<unsigned char>(text[0]);
            out += cat('\\', byte >> 6, byte >> 3 & 7, byte & 7);
        }
        out += text.substr(0, length);
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return out;
}

std::string shell_quote(std::string_view word) {
    if (!word.empty() && word[0] != '=' && is_made_of(word, "_-./,:@+=")) {
        return std::string(word);
    }
    // Inside single quotes csh still sees `!`, and fish sees `\`, so these go outside, like the quote itself.
    std::string out = "'";
    for (const char letter : word) {
        out += contains("'\\!", {&letter, 1}) ? cat("'\\", letter, '\'') : cat(letter);
    }
    return out + '\'';
}

std::string shell_quote_glob(std::string_view path) {
    std::string out;
    const auto home = path.substr(0, path.find('/'));
    if (home.starts_with('~') && is_made_of(home.substr(1), "_-.")) {
        out = path.substr(0, home.size() + 1);
        path.remove_prefix(out.size());
    }
    std::string literal;
    const auto end_literal = [&] { out += literal.empty() ? "" : shell_quote(std::exchange(literal, {})); };
    const auto is_wildcard = [&](std::size_t at) {
        return at < path.size() && contains("*?[]", path.substr(at, 1));
    };
    for (std::size_t at = 0; at < path.size(); ++at) {
        if (path[at] == '\\' && is_wildcard(at + 1)) {
            literal += path[++at];
        } else if (is_wildcard(at) || path[at] == '^') {
            end_literal();
            out += path[at];
        } else {
            literal += path[at];
        }
    }
    end_literal();
    return out.empty() ? "''" : out;
}

std::optional<std::uint64_t> parse_number(std::string_view digits) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    return error == std::errc() && end == digits.end() ? std::optional(number) : std::nullopt;
}

std::optional<std::uint16_t> parse_port(std::string_view digits) {
    const auto number = parse_number(digits);
    return number && *number <= UINT16_MAX ? std::optional(static_cast<std::uint16_t>(*number))
                                           : std::nullopt;
}

std::optional<std::chrono::seconds> parse_duration(std::string_view text) {
    std::int64_t total = 0;
    do {
        const auto digits = text.substr(0, text.find_first_not_of("0123456789"));
        const auto number = parse_number(digits);
        const char letter = digits.size() < text.size() ? lower(text.substr(digits.size(), 1))[0] : 's';
        const auto* unit = std::ranges::find(time_units, letter, &TimeUnit::letter);
        if (!number || *number > INT32_MAX || unit == time_units.end()) {
            return std::nullopt;
        }
        total += static_cast<std::int64_t>(*number) * unit->seconds;
        text.remove_prefix(std::min(text.size(), digits.size() + 1));
    } while (!text.empty() && total <= INT32_MAX);
    return total <= INT32_MAX ? std::optional(std::chrono::seconds(total)) : std::nullopt;
}

std::string format_bytes(std::uint64_t bytes) {
    constexpr std::array<std::string_view, 5> units{"B", "KiB", "MiB", "GiB", "TiB"};
    std::size_t unit = 0;
    std::uint64_t tenths = std::min(bytes, UINT64_MAX / 10) * 10;
    for (; tenths >= 10240 && unit + 1 < units.size(); ++unit) {
        tenths /= 1024;
    }
    return cat(tenths / 10, unit > 0 && tenths < 100 ? cat('.', tenths % 10) : "", ' ', units.at(unit));
}

std::string format_duration(std::chrono::seconds duration) {
    const std::int64_t total = duration.count();
    for (std::size_t at = 1; at + 1 < time_units.size(); ++at) {
        const auto [unit, next] = std::pair(time_units.at(at), time_units.at(at + 1));
        if (total >= unit.seconds) {
            const auto rest = total % unit.seconds / next.seconds;
            return cat(total / unit.seconds, unit.letter, rest == 0 ? "" : cat(rest, next.letter));
        }
    }
    return cat(total, 's');
}

std::string suggestion(std::string_view word, const Strings& candidates) {
    const std::string misspelt = lower(word.substr(0, 64));
    const auto distance = [&](const std::string& name) { return edit_distance(misspelt, lower(name)); };
    const auto nearest = std::ranges::min_element(candidates, {}, distance);
    if (nearest == candidates.end() || distance(*nearest) > std::max<std::size_t>(2, misspelt.size() / 3)) {
        return "";
    }
    return cat("; did you mean ", *nearest, '?');
}

} // namespace proto
