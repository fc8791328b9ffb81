#include "client/transfer/glob.hpp"

#include "client/transfer/path.hpp"

#include <fnmatch.h>

namespace client::transfer {
namespace {

using Matches = std::vector<Match>;

constexpr std::size_t max_matches = 1 << 20;

/// Without its backslashes. Nothing if it has a wildcard.
std::optional<std::string> literal(std::string_view pattern) {
    std::string text;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        if (pattern[at] == '\\' && at + 1 < pattern.size()) {
            ++at;
        } else if (pattern[at] == '*' || pattern[at] == '?' || pattern[at] == '[') {
            return std::nullopt;
        }
        text += pattern[at];
    }
    return text;
}

/// Takes each match one component further.
Future<Matches> descend(Store& store, Matches parents, std::string component, OnUnlisted on_unlisted) {
    const std::optional<std::string> name = literal(component);
    Matches children;
    for (const Match& parent : parents) {
        if (name) {
            children.push_back({path_in(parent.path, *name)});
        } else if (parent.attributes.type() == 0 || parent.attributes.is_directory() ||
                   parent.attributes.is_link()) {
            const std::string directory = parent.path.empty() ? "." : parent.path;
            const auto listing = co_await store.list(directory);
            if (!listing && on_unlisted && !parent.attributes.is_link()) {
                on_unlisted(path_in(parent.path, ""), listing.refusal);
            }
            for (const Entry& entry : listing.value) {
                if (::fnmatch(component.c_str(), entry.name.c_str(), FNM_PERIOD) == 0) {
                    children.push_back({path_in(parent.path, entry.name), entry.attributes, true});
                }
            }
        }
        if (children.size() > max_matches) {
            proto::fail(component, " matches more than ", max_matches, " files");
        }
    }
    co_return children;
}

/// Nothing if it does not exist.
Future<std::optional<Match>> examine(Store& store, Match match) {
    if (match.attributes.type() == 0 || match.attributes.is_link()) {
        auto found = co_await store.stat(match.path, Store::Links::follow);
        if (!found) {
            found = co_await store.stat(match.path, Store::Links::keep);
        }
        if (!found) {
            co_return std::nullopt;
        }
        match.attributes = found.value;
    }
    match.path = match.attributes.is_directory() ? path_in(match.path, "") : match.path;
    co_return match;
}

Future<Matches> examine_all(Store& store, Matches candidates) {
    std::vector<Future<std::optional<Match>>> asked;
    for (Match& candidate : candidates) {
        asked.push_back(examine(store, std::move(candidate)));
    }
    Matches matches;
    for (auto& pending : asked) {
        auto match = co_await pending;
        if (match) {
            matches.push_back(std::move(*match));
        }
    }
    co_return matches;
}

} // namespace

Future<Matches> look_up(Store& store, std::string path) {
    return examine_all(store, {{std::move(path)}});
}

Future<Matches> glob(Store& store, std::string pattern, OnUnlisted on_unlisted) {
    if (const auto path = literal(pattern)) {
        co_return co_await look_up(store, *path);
    }
    Matches matches(1);
    matches.front().path = pattern.substr(0, pattern.find_first_not_of('/'));
    const proto::Strings components = proto::split(pattern, "/");
    for (const std::string& component : components) {
        matches = co_await descend(store, std::move(matches), component, on_unlisted);
    }
    matches = co_await examine_all(store, std::move(matches));
    if (pattern.ends_with('/')) {
        std::erase_if(matches, [](const Match& match) { return !match.attributes.is_directory(); });
    }
    std::ranges::sort(matches, {}, &Match::path);
    co_return matches;
}

} // namespace client::transfer
