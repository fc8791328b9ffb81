#include "broker/settings/settings.hpp"

#include "proto/base/failure.hpp"
#include "proto/base/file.hpp"

#include <functional>
#include <ranges>

// As a header-only library, toml++ asserts on a line such as `[=]` just before it would report the error.
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

namespace broker {
namespace {

constexpr std::size_t max_file_bytes = 1 << 20;
constexpr std::size_t max_key_dots = 256;

/// One value in the file, which knows where it stands.
class Value {
public:
    using Keys = std::vector<std::pair<std::string, std::function<void(const Value&)>>>;

    Value(const toml::node& node, std::string name, const std::string& path)
        : node_(node), name_(std::move(name)), path_(path) {}

    template <class... Parts>
    [[noreturn]] void reject(const Parts&... parts) const {
        proto::fail(proto::Cause::malformed, path_, " line ", node_.source().begin.line, ": ", parts...);
    }

    [[nodiscard]] std::string text() const {
        const auto text = node_.value_exact<std::string>();
        if (!text || proto::trim(*text).empty()) {
            reject(name_, " must be some text in quotes");
        }
        return *text;
    }

    [[nodiscard]] std::string one_of(const proto::Strings& words) const {
        std::string word = proto::lower(proto::trim(text()));
        if (!proto::has(words, word)) {
            reject(name_, " must be ", proto::join(words, " or "), ", not ", text());
        }
        return word;
    }

    [[nodiscard]] bool boolean() const {
        const auto value = node_.value_exact<bool>();
        if (!value) {
            reject(name_, " must be true or false");
        }
        return *value;
    }

    [[nodiscard]] std::size_t count(std::int64_t most) const {
        const auto number = node_.value_exact<std::int64_t>();
        if (!number || *number < 1 || *number > most) {
            reject(name_, " must be a whole number from 1 to ", most);
        }
        return static_cast<std::size_t>(*number);
    }

    [[nodiscard]] std::chrono::seconds duration() const {
        const auto number = node_.value_exact<std::int64_t>();
        const std::string text = number ? proto::cat(*number) : node_.value_exact<std::string>().value_or("");
        const auto duration = proto::parse_duration(text);
        if (!duration) {
            reject(name_, R"( must be a duration such as "90s", "10m" or "1h30m")",
                   text.empty() ? "" : ", not ", text);
        }
        return *duration;
    }

    /// Where 0 might be taken for "never".
    [[nodiscard]] std::chrono::seconds positive_duration() const {
        if (duration().count() == 0) {
            reject(name_, " must be more than 0; leave it out for no limit");
        }
        return duration();
    }

    /// An array's elements, or else the value itself.
    [[nodiscard]] std::vector<Value> elements() const {
        if (!node_.is_array()) {
            return {*this};
        }
        std::vector<Value> values;
        for (const auto& element : *node_.as_array()) {
            values.emplace_back(element, name_, path_);
        }
        return values;
    }

    [[nodiscard]] proto::Strings patterns() const {
        proto::Strings all;
        for (const Value& element : elements()) {
            std::ranges::move(proto::split(proto::lower(element.text()), " \t,"), std::back_inserter(all));
        }
        for (const std::string& pattern : all) {
            if (const auto address = proto::Address::parse(pattern);
                address && (!address->user.empty() || address->port != 0)) {
                reject(name_, " takes host names with no user or port, not ", pattern);
            }
        }
        return all;
    }

    [[nodiscard]] std::vector<proto::Address> addresses() const {
        std::vector<proto::Address> all;
        for (const Value& element : elements()) {
            auto address = proto::Address::parse(element.text());
            if (!address || address->host.starts_with('-') || !proto::is_made_of(address->host, "._-:*?%")) {
                element.reject(name_, " takes [user@]host[:port], not ", element.text());
            }
            address->host = proto::lower(address->host);
            all.push_back(*address);
        }
        return all;
    }

    /// Passes each of a table's values to the function for its key.
    void read(const Keys& keys) const {
        if (!node_.is_table()) {
            reject(name_, " must be a section: [[", name_, "]]");
        }
        proto::Strings seen;
        for (const auto& [key, node] : *node_.as_table()) {
            const Value value(node, proto::lower(key.str()), path_);
            const auto row = std::ranges::find(keys, value.name_, &Keys::value_type::first);
            if (row == keys.end()) {
                const auto names = std::views::keys(keys);
                value.reject("unknown key ", key.str(),
                             name_.empty() ? " outside a section" : proto::cat(" in [[", name_, "]]"),
                             proto::suggestion(value.name_, {names.begin(), names.end()}));
            }
            if (proto::has(seen, value.name_)) {
                value.reject(value.name_, " is spelt in two ways");
            }
            seen.push_back(value.name_);
            row->second(value);
        }
    }

private:
    const toml::node& node_;
    std::string name_;
    const std::string& path_;
};

/// The length of the comment or string that starts `text`, or else 1.
std::size_t token_length(std::string_view text) {
    if (text.starts_with('#')) {
        return std::min(text.find('\n'), text.size());
    }
    if (!text.starts_with('"') && !text.starts_with('\'')) {
        return 1;
    }
    const char quote = text[0];
    const std::string triple(3, quote);
    const std::string_view delimiter = text.substr(0, text.starts_with(triple) ? 3 : 1);
    std::size_t end = delimiter.size();
    while (end < text.size() && !text.substr(end).starts_with(delimiter)) {
        end += quote == '"' && text[end] == '\\' ? 2 : 1;
    }
    // A multi-line string may end in quotes of its own.
    return std::min(delimiter == triple ? text.find_first_not_of(quote, end) : end + 1, text.size());
}

/// toml++ recurses once for each part of a dotted key, and would overflow the stack on a long one.
void check_key_depth(std::string_view text, const std::string& path) {
    std::size_t dots = 0;
    for (std::size_t at = 0; at < text.size(); at += token_length(text.substr(at))) {
        if (text[at] == '.' && ++dots > max_key_dots) {
            proto::fail(proto::Cause::malformed, path, " line ",
                        std::ranges::count(text.substr(0, at), '\n') + 1, ": over the limit of ",
                        max_key_dots, " dots outside quotes");
        }
    }
}

toml::table parse_toml(std::string_view text, const std::string& path) {
    std::string clean;
    for (proto::Lines lines(text, path); const auto line = lines.next();) {
        clean += proto::cat(*line, '\n');
    }
    check_key_depth(clean, path);
    try {
        return toml::parse(clean);
    } catch (const toml::parse_error& error) {
        proto::fail(proto::Cause::malformed, path, " line ", error.source().begin.line, ": ",
                    error.description());
    }
}

DelegateRule read_rule(const Value& section) {
    DelegateRule rule;
    section.read({
        {"from", [&](const Value& value) { rule.from = value.patterns(); }},
        {"to", [&](const Value& value) { rule.to = value.addresses(); }},
        {"sudo", [&](const Value& value) { rule.sudo = value.boolean(); }},
    });
    if (rule.from.empty() || rule.to.empty()) {
        section.reject("[[delegate]] needs both from and to");
    }
    return rule;
}

/// A pattern is tried on the name as typed and on the HostName. A negation that fits either one wins.
bool selects(const proto::Strings& patterns, const proto::Strings& names) {
    bool selected = false;
    for (const std::string_view pattern : patterns) {
        const auto bare = pattern.substr(pattern.starts_with('!') ? 1 : 0);
        if (std::ranges::any_of(names,
                                [&](const auto& name) { return proto::matches(bare, proto::lower(name)); })) {
            if (pattern.starts_with('!')) {
                return false;
            }
            selected = true;
        }
    }
    return selected;
}

} // namespace

Settings Settings::parse(std::string_view text, const std::string& path) {
    Settings settings;
    const auto read_host = [](const Value& section) {
        HostSection host;
        section.read({
            {"match", [&](const Value& value) { host.match = value.patterns(); }},
            {"password_command", [&](const Value& value) { host.password_command = value.text(); }},
            {"max_connections", [&](const Value& value) { host.max_connections = value.count(1024); }},
            {"idle_timeout", [&](const Value& value) { host.idle_timeout = value.duration(); }},
            {"max_age", [&](const Value& value) { host.max_age = value.duration(); }},
            {"expire_after", [&](const Value& value) { host.expire_after = value.positive_duration(); }},
            {"exit_grace", [&](const Value& value) { host.exit_grace = value.duration(); }},
            {"compression", [&](const Value& value) { host.compression = value.boolean(); }},
            {"delegate",
             [&](const Value& value) { host.may_link = value.one_of({"auto", "carry"}) == "auto"; }},
            {"remember_password", [&](const Value& value) { host.remember_password = value.boolean(); }},
        });
        if (host.match.empty()) {
            section.reject("[[host]] needs a match");
        }
        return host;
    };
    const auto each = [](const Value& value, auto read, auto& list) {
        std::ranges::transform(value.elements(), std::back_inserter(list), read);
    };
    const toml::table table = parse_toml(text, path);
    Value(table, "", path)
        .read({
            {"idle_timeout", [&](const Value& value) { settings.idle_timeout_ = value.duration(); }},
            {"expire_after", [&](const Value& value) { settings.expire_after_ = value.positive_duration(); }},
            {"exit_after", [&](const Value& value) { settings.exit_after_ = value.duration(); }},
            {"audit", [&](const Value& value) { settings.has_audit_ = value.boolean(); }},
            {"audit_mib", [&](const Value& value) { settings.audit_mib_ = value.count(1024); }},
            {"host", [&](const Value& value) { each(value, read_host, settings.hosts_); }},
            {"delegate", [&](const Value& value) { each(value, read_rule, settings.rules_); }},
        });
    return settings;
}

Settings Settings::load(const std::string& path) {
    const auto file = proto::read_file(path, max_file_bytes);
    if (file && (file->mode & 002) != 0) {
        proto::fail(path, " can be written by every user, and it names commands to run; chmod o-w it");
    }
    return file ? parse(file->contents, path) : Settings();
}

HostSettings Settings::for_names(const proto::Strings& names) const {
    HostSettings result{.idle_timeout = idle_timeout_, .expire_after = expire_after_};
    // Backwards, so that the first value wins, as in ssh_config.
    for (auto section = hosts_.rbegin(); section != hosts_.rend(); ++section) {
        if (selects(section->match, names)) {
            result.idle_timeout = section->idle_timeout.value_or(result.idle_timeout);
            result.max_age = section->max_age ? section->max_age : result.max_age;
            result.expire_after = section->expire_after ? section->expire_after : result.expire_after;
            result.exit_grace = section->exit_grace ? section->exit_grace : result.exit_grace;
            result.password_command = section->password_command.value_or(result.password_command);
            result.max_connections = section->max_connections.value_or(result.max_connections);
            result.compression = section->compression ? section->compression : result.compression;
            result.may_link = section->may_link.value_or(result.may_link);
            result.remember_password = section->remember_password.value_or(result.remember_password);
        }
    }
    return result;
}

std::vector<DelegateRule> Settings::rules_from(const proto::Host& host) const {
    std::vector<DelegateRule> rules;
    std::ranges::copy_if(rules_, std::back_inserter(rules), [&](const DelegateRule& rule) {
        return selects(rule.from, {host.name, host.endpoint.host});
    });
    return rules;
}

} // namespace broker
