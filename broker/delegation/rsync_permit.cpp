#include "broker/delegation/rsync_permit.hpp"

#include "proto/base/failure.hpp"

namespace broker {
namespace {

/// rsync tidies a path before it sends it.
bool is_same_path(std::string_view one, std::string_view other) {
    const auto components = [](std::string_view path) {
        proto::Strings parts = proto::split(path, "/");
        std::erase(parts, ".");
        return parts;
    };
    return one.starts_with('/') == other.starts_with('/') && components(one) == components(other);
}

/// With `*` in place of each `$NAME` and `${NAME}`.
std::string variables_to_wildcards(std::string_view text) {
    std::string pattern;
    while (!text.empty()) {
        const bool braced = text.starts_with("${");
        std::size_t end = braced ? 2 : 1;
        const std::size_t name_start = end;
        while (end < text.size() && proto::is_made_of(text.substr(end, 1), "_")) {
            ++end;
        }
        const bool is_closed = !braced || text.substr(end).starts_with('}');
        const bool is_variable = text.starts_with('$') && end > name_start && is_closed;
        pattern += is_variable ? '*' : text.front();
        text.remove_prefix(is_variable ? end + (braced ? 1 : 0) : 1);
    }
    return pattern;
}

} // namespace

bool RsyncPermit::has_flag(std::string_view name, char letter) const {
    return std::ranges::any_of(options, [&](const std::string& word) {
        return word == name || (is_bundle(word) && proto::has(word, letter));
    });
}

proto::Strings RsyncPermit::values_of(const std::string& name, char letter) const {
    proto::Strings values;
    for (auto word = options.begin(); word != options.end(); ++word) {
        const auto in_bundle = is_bundle(*word) ? word->find(letter) : std::string::npos;
        const bool value_follows = *word == name || (is_bundle(*word) && in_bundle == word->size() - 1);
        if (value_follows && word + 1 != options.end()) {
            values.push_back(word[1]);
        } else if (word->starts_with(name + '=')) {
            values.push_back(word->substr(name.size() + 1));
        } else if (in_bundle != std::string::npos) {
            values.push_back(word->substr(in_bundle + 1));
        }
    }
    return values;
}

bool RsyncPermit::expands_to(const std::string& given, const std::string& asked) const {
    const std::string pattern = variables_to_wildcards(given);
    return source_expands_variables && pattern != given && proto::matches(pattern, asked);
}

bool RsyncPermit::passes_on(const std::string& name, const std::optional<std::string>& value) const {
    return proto::has(values_of("--remote-option", 'M'), value ? proto::cat(name, '=', *value) : name);
}

bool RsyncPermit::names_path(const std::string& option, const std::string& asked) const {
    const proto::Strings given = values_of(option, option == "--temp-dir" ? 'T' : '\0');
    if (option == "--files-from") {
        // `-` asks for the source's list. One on the far end is written `:path`.
        return asked == "-" ? !given.empty() : proto::has(given, ':' + asked);
    }
    return std::ranges::any_of(
        given, [&](const std::string& one) { return is_same_path(one, asked) || expands_to(one, asked); });
}

bool RsyncPermit::is_spelt_by(const std::vector<ShellWord>& asked) const {
    if (asked.size() == 1 && !asked.front().has_variable && expands_to(path, asked.front().text)) {
        return true;
    }
    try {
        return !asked.empty() && !has_flag("--protect-args") &&
               std::ranges::equal(split_shell_words(path), asked, {}, &ShellWord::quoted, &ShellWord::quoted);
    } catch (const proto::Failure&) {
        return false;
    }
}

} // namespace broker
