#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace proto {

using Strings = std::vector<std::string>;

namespace detail {
inline void append(std::string& out, std::string_view text) {
    out += text;
}

template <std::integral Number>
void append(std::string& out, Number number) {
    if constexpr (std::same_as<Number, char>) {
        out += number;
    } else {
        out += std::to_string(number);
    }
}
} // namespace detail

/// Concatenates strings, characters and whole numbers.
template <class... Parts>
std::string cat(const Parts&... parts) {
    std::string out;
    (detail::append(out, parts), ...);
    return out;
}

template <class Range, class Value>
bool has(const Range& range, const Value& value) {
    return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
std::string hex(std::string_view bytes);

/// The non-empty pieces between any of the separators.
Strings split(std::string_view text, std::string_view separators);
std::string join(const Strings& pieces, std::string_view separator);

/// A text file's lines, empty ones included, without a byte order mark or line ends of any kind. They are
/// views, found one at a time, so a file of a million lines costs no memory.
class Lines {
public:
    /// Fails for UTF-16, naming `file`.
    Lines(std::string_view text, std::string_view file);

    /// Nothing after the last.
    std::optional<std::string_view> next();

private:
    std::string_view rest_;
};

/// A list as exec takes it, which ends in a null pointer. It borrows the strings.
std::vector<char*> pointers_to(Strings& strings);

/// Takes the first non-empty piece between separators off `text`. Empty if there is none.
std::string_view take_word(std::string_view& text, std::string_view separators);

/// Whether `text` has only ASCII letters, digits and the characters of `others`.
bool is_made_of(std::string_view text, std::string_view others);

/// Text that is safe for a terminal or a log: control characters and invalid UTF-8 become octal escapes.
/// The characters of `kept` pass.
std::string printable(std::string_view text, std::string_view kept = "");

/// One word for sh, csh and fish alike.
std::string shell_quote(std::string_view word);

/// Like shell_quote, but a leading `~` or `~user`, and the wildcards `*?[]`, stay for the shell to expand.
/// As in rsync, a backslash before a wildcard protects it.
std::string shell_quote_glob(std::string_view path);

std::optional<std::uint64_t> parse_number(std::string_view digits);
std::optional<std::uint16_t> parse_port(std::string_view digits);

/// OpenSSH's time format: "90", "10m", "1h30m".
std::optional<std::chrono::seconds> parse_duration(std::string_view text);

/// The two largest units: "45s", "3m20s", "2h5m".
std::string format_duration(std::chrono::seconds duration);

/// Such as "1.5 MiB".
std::string format_bytes(std::uint64_t bytes);

/// "; did you mean X?" for the candidate nearest to a misspelt word, or nothing.
std::string suggestion(std::string_view word, const Strings& candidates);

/// "1 login", "2 logins".
inline std::string count_of(std::size_t count, std::string_view noun) {
    return cat(count, ' ', noun, count == 1 ? "" : "s");
}

} // namespace proto
