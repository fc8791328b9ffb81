#include "client/config/options.hpp"

#include "client/config/forward_spec.hpp"
#include "client/config/values.hpp"

namespace client {
namespace {

using proto::fail;
using proto::Strings;
using Syntax = Keyword::Syntax;

const Keyword& known(std::string_view name) {
    const Keyword* keyword = find_keyword(name);
    if (keyword == nullptr) {
        throw std::logic_error(proto::cat("no keyword ", name));
    }
    return *keyword;
}

std::optional<std::string> choose(std::string_view choices, const std::string& value) {
    std::string wanted = proto::lower(value);
    wanted = wanted == "true" ? "yes" : wanted == "false" ? "no" : wanted;
    for (auto& choice : proto::split(choices, " ")) {
        if (proto::lower(choice) == wanted) {
            return choice == "off" ? "no" : choice;
        }
    }
    return std::nullopt;
}

/// One word in its plainest spelling, or nothing if it is not valid.
std::optional<std::string> normalise(const Keyword& keyword, const std::string& value) {
    const auto chosen = choose(keyword.syntax == Syntax::flag ? "yes no" : keyword.choices, value);
    const auto number = proto::parse_number(value);
    switch (keyword.syntax) {
    case Syntax::flag:
    case Syntax::choice: return chosen;
    case Syntax::number:
        return number && *number <= INT32_MAX ? std::optional(proto::cat(*number)) : std::nullopt;
    case Syntax::port: {
        const std::uint16_t port = parse_service(value).value_or(0);
        return port != 0 ? std::optional(proto::cat(port)) : std::nullopt;
    }
    case Syntax::duration: {
        const auto duration = proto::parse_duration(value);
        return duration ? proto::cat(duration->count()) : value == "none" ? value : chosen;
    }
    default: return chosen.value_or(value);
    }
}

std::string expectation(const Keyword& keyword) {
    switch (keyword.syntax) {
    case Syntax::flag: return "yes or no";
    case Syntax::choice: return "one of " + proto::join(proto::split(keyword.choices, " "), ", ");
    case Syntax::port: return "a port from 1 to 65535";
    case Syntax::duration: return "a time such as 30 or 10m";
    default: return "a whole number";
    }
}

void check_list(const Keyword& keyword, const Strings& words) {
    const bool takes_none = keyword.name != "RekeyLimit" && keyword.name != "IPQoS";
    for (const std::string& word : words) {
        const bool is_keyword =
            proto::lower(word) == "none" || (word == "any" && keyword.name == "PermitRemoteOpen");
        if (takes_none && is_keyword && words.size() > 1) {
            fail(keyword.name, ' ', word, " must stand alone");
        }
        if (keyword.name == "PermitRemoteOpen" && !is_keyword) {
            parse_permitted_place(word);
        }
    }
}

Strings checked(const Keyword& keyword, Strings words, Options::Effect effect = Options::Effect::apply) {
    if (words.empty() || proto::has(words, "")) {
        fail(keyword.name, " needs a value");
    }
    if (keyword.syntax == Syntax::forward) {
        words = {proto::join(words, ":")};
        // Another host's variables need not be set.
        if (effect == Options::Effect::apply || !proto::contains(words[0], "${")) {
            words[0] = expand_variables(words[0]);
            ForwardSpec::parse(forward_kind(keyword.name), words[0]);
        }
    } else if (keyword.syntax == Syntax::set_env || keyword.syntax == Syntax::send_env) {
        const bool assigns = keyword.syntax == Syntax::set_env;
        if (std::ranges::any_of(words,
                                [&](const auto& word) { return proto::contains(word, "=") != assigns; })) {
            fail(keyword.name, assigns ? " takes NAME=value" : " takes names, without values");
        }
    } else if (keyword.syntax == Syntax::words) {
        check_list(keyword, words);
    } else if (keyword.syntax != Syntax::command) {
        if (words.size() > 1) {
            fail(keyword.name, " takes one value, but there is more after ", words[0]);
        }
        const auto value = normalise(keyword, words[0]);
        if (!value) {
            fail(keyword.name, " must be ", expectation(keyword), ", not ", words[0]);
        }
        words[0] = *value;
    }
    return words;
}

Strings words_for(const Keyword& keyword, const Directive& directive) {
    if (keyword.name == "ProxyJump") {
        static_cast<void>(directive.words()); // fails on an open quote, but like OpenSSH we keep the text
        return {std::string(proto::trim(directive.rest.substr(0, directive.rest.find('#'))))};
    }
    return keyword.syntax == Syntax::command ? Strings{directive.rest} : directive.words();
}

/// SendEnv, where `-PATTERN` takes earlier names back.
void store_names(Strings& names, const Strings& values) {
    for (const auto& value : values) {
        if (value.starts_with('-')) {
            std::erase_if(names, [&](const auto& name) { return proto::matches(value.substr(1), name); });
        } else {
            names.push_back(value);
        }
    }
}

/// RekeyLimit's size and time each have their own first value.
void store_rekey_time(Strings& limit, const Strings& later) {
    const bool has_time = limit.size() > 1 && limit[1] != "none";
    if (!has_time && later.size() > 1) {
        limit = {limit[0], later[1]};
    }
}

[[noreturn]] void fail_unknown(const std::string& name) {
    Strings names{"Host", "Match", "Include"};
    std::ranges::transform(keywords(), std::back_inserter(names),
                           [](const Keyword& keyword) { return std::string(keyword.name); });
    fail("Bad configuration option: ", proto::lower(name), proto::suggestion(name, names));
}

} // namespace

std::optional<Directive> Directive::parse(std::string_view line) {
    line = proto::trim(line);
    if (line.empty() || line.starts_with('#')) {
        return std::nullopt;
    }
    std::string keyword(line.substr(0, line.find_first_of(" \t=")));
    auto rest = proto::trim(line.substr(keyword.size()));
    rest = proto::trim(rest.substr(rest.starts_with('=') ? 1 : 0));
    std::erase(keyword, '"');
    return Directive{keyword, std::string(rest)};
}

Strings Directive::words() const {
    Strings words;
    for (auto at = rest.find_first_not_of(" \t"); at != std::string::npos && rest[at] != '#';
         at = rest.find_first_not_of(" \t", at)) {
        std::string& word = words.emplace_back();
        char quote = 0;
        for (; at < rest.size() && (quote != 0 || (rest[at] != ' ' && rest[at] != '\t')); ++at) {
            if (rest[at] == '\\' && at + 1 < rest.size() &&
                proto::has(std::string_view(quote != 0 ? "'\"\\" : "'\"\\ "), rest[at + 1])) {
                word += rest[++at];
            } else if (quote == 0 ? rest[at] == '"' || rest[at] == '\'' : rest[at] == quote) {
                quote = quote == 0 ? rest[at] : '\0';
            } else {
                word += rest[at];
            }
        }
        if (quote != 0) {
            fail(keyword, " has a quote that is never closed");
        }
    }
    return words;
}

void Options::add(const Directive& directive, Effect effect) {
    const Keyword* keyword = find_keyword(directive.keyword);
    if (keyword == nullptr) {
        if (!proto::matches_list(proto::split(proto::lower(text("IgnoreUnknown")), ","),
                                 proto::lower(directive.keyword))) {
            fail_unknown(directive.keyword);
        }
    } else if (keyword->syntax != Syntax::obsolete) {
        const Strings values = checked(*keyword, words_for(*keyword, directive), effect);
        if (effect == Effect::apply) {
            store(*keyword, values);
        }
    }
}

void Options::add(std::string_view keyword, const std::string& value) {
    store(known(keyword), checked(known(keyword), {value}));
}

void Options::replace(std::string_view keyword, const std::string& value) {
    erase(keyword);
    add(keyword, value);
}

void Options::copy(const Options& from, std::string_view keyword) {
    if (from.is_set(keyword)) {
        values_[&known(keyword)] = from.all(keyword);
    }
}

void Options::erase(std::string_view keyword) {
    values_.erase(&known(keyword));
}

void Options::store(const Keyword& keyword, const Strings& values) {
    if (keyword.name == "RefuseConnection") {
        fail("RefuseConnection: ", values[0]);
    } else if (keyword.syntax == Syntax::send_env) {
        store_names(values_[&keyword], values);
    } else if (keyword.syntax == Syntax::list || keyword.syntax == Syntax::forward) {
        if (Strings& list = values_[&keyword]; !proto::has(list, values[0])) {
            list.push_back(values[0]);
        }
    } else if (keyword.name == "ForwardAgent" && values[0] != "yes" && values[0] != "no") {
        values_.try_emplace(&keyword, Strings{"yes"});
        forwarded_socket_ = forwarded_socket_.empty() ? values[0] : forwarded_socket_;
    } else if (keyword.name == "RekeyLimit" && is_set(keyword.name)) {
        store_rekey_time(values_[&keyword], values);
    } else if (const bool leaves_open = keyword.syntax == Syntax::duration && values[0] == "none";
               !leaves_open && !is_shut_out(keyword)) {
        values_.try_emplace(&keyword, values);
    }
}

/// Whichever of ProxyCommand and ProxyJump comes first wins, except that `ProxyJump none` turns off only
/// later jumps.
bool Options::is_shut_out(const Keyword& keyword) const {
    if (keyword.name == "ProxyCommand") {
        return !unless_none("ProxyJump").empty();
    }
    return keyword.name == "ProxyJump" && is_set("ProxyCommand");
}

bool Options::is_set(std::string_view keyword) const {
    return values_.contains(&known(keyword));
}

Strings Options::all(std::string_view keyword) const {
    const Keyword& row = known(keyword);
    const auto found = values_.find(&row);
    return found != values_.end() ? found->second : proto::split(row.fallback, " ");
}

std::string Options::text(std::string_view keyword) const {
    return proto::join(all(keyword), " ");
}

std::string Options::unless_none(std::string_view keyword) const {
    std::string value = text(keyword);
    return proto::lower(value) == "none" ? "" : value;
}

std::uint32_t Options::number(std::string_view keyword) const {
    return static_cast<std::uint32_t>(proto::parse_number(text(keyword)).value_or(0));
}

std::optional<std::string> Options::needs_openssh() const {
    for (const auto& [keyword, values] : values_) {
        const auto is_off = [&](const std::string& value) {
            return value == "none" || value == "default" || value == "no" || value == "0";
        };
        if (keyword->support == Keyword::Support::falls_back && !std::ranges::all_of(values, is_off)) {
            return std::string(keyword->name);
        }
    }
    return std::nullopt;
}

} // namespace client
