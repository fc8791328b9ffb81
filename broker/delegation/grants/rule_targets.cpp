#include "broker/delegation/grants/rule_targets.hpp"

namespace broker {
namespace {

using proto::cat;

/// Nothing if no rule covers the account, and otherwise whether one allows sudo there.
std::optional<bool> permission(const std::vector<DelegateRule>& rules, const proto::Strings& names,
                               const proto::Address& account) {
    std::optional<bool> sudo;
    for (const auto& rule : rules) {
        if (std::ranges::any_of(rule.to, [&](const auto& target) {
                return covers(target, names, account.user, account.port);
            })) {
            sudo = sudo.value_or(false) || rule.sudo;
        }
    }
    return sudo;
}

Task<std::optional<TransferTarget>> find_held(Pool& pool, const std::vector<DelegateRule>& rules,
                                              proto::Address asked) {
    std::vector<TransferTarget> found;
    const std::function<void(Route&)> examine = [&](Route& route) {
        const auto sudo = permission(rules, route.names.all(), route.address);
        const auto connections = route.connections();
        const auto pooled = std::ranges::find_if(connections, [&](const auto& one) {
            return one->state().in_service() && !one->connection().silent() && one->login.host_key_trusted;
        });
        if (route.shared && sudo && pooled != connections.end()) {
            const AcquireRequest acquisition{.target = (*pooled)->origin,
                                             .trusted_key = (*pooled)->login.trusted_key()};
            found.push_back({route.shared_from_this(), acquisition, *sudo});
        } else if (route.shared && sudo && route.login.repeatable()) {
            found.push_back({route.shared_from_this(), *route.login.repeatable(), *sudo});
        }
    };
    co_await visit_routes(pool.routes_named(asked), examine);
    if (found.size() > 1) {
        proto::fail(asked.text(), " is ambiguous: the broker holds both ", found[0].route->text(), " and ",
                    found[1].route->text());
    }
    if (found.empty()) {
        co_return std::nullopt;
    }
    // The settings are an earlier caller's, and the tickets would be this one's.
    proto::Target& target = found.front().acquisition.target;
    target.host.authentication.kerberos.delegates = false;
    for (proto::Host& jump : target.jumps) {
        jump.authentication.kerberos.delegates = false;
    }
    co_return found.front();
}

std::vector<proto::Address> literal_targets(const std::vector<DelegateRule>& rules,
                                            const proto::Address& asked) {
    std::vector<proto::Address> literals;
    for (const auto& rule : rules) {
        std::ranges::copy_if(rule.to, std::back_inserter(literals), [](const auto& target) {
            return !proto::has_wildcard(target.host + target.user);
        });
    }
    // The others can only match by their HostName, which costs a question to the client for each.
    std::ranges::stable_partition(literals, [&](const auto& target) { return target.host == asked.host; });
    return literals;
}

} // namespace

bool covers(const proto::Address& target, const proto::Strings& names, const std::string& user,
            std::uint16_t port) {
    return std::ranges::any_of(names, [&](const auto& name) { return proto::matches(target.host, name); }) &&
           (target.user.empty() || user.empty() || proto::matches(target.user, user)) &&
           (target.port == 0 || port == 0 || target.port == port);
}

bool rules_cover(Pool& pool, const proto::Host& source, const proto::Target& target) {
    const auto route = pool.route_to(target);
    return permission(pool.settings()->rules_from(source), route->names.all(), route->address).has_value();
}

std::vector<proto::UnmatchedRule> unmatched_rules(const Settings& settings,
                                                  const std::vector<std::shared_ptr<Route>>& routes) {
    std::vector<proto::UnmatchedRule> unmatched;
    const auto examine = [&](const std::string& key, const proto::Address& pattern) {
        proto::UnmatchedRule finding{key, pattern.text()};
        for (const auto& route : routes) {
            if (covers(pattern, route->names.all(), route->address.user, route->address.port)) {
                return;
            }
            if (proto::Address{.host = pattern.host}.selects(route->address, route->names.for_people())) {
                finding.meant = key == "from" ? route->address.host : route->address.text();
            }
        }
        unmatched.push_back(finding);
    };
    for (const DelegateRule& rule : settings.rules()) {
        for (const std::string& source : rule.from) {
            if (!source.starts_with('!')) {
                examine("from", {.host = source});
            }
        }
        for (const proto::Address& target : rule.to) {
            examine("to", target);
        }
    }
    return unmatched;
}

std::string near_matches(const Pool& pool, const proto::Address& asked) {
    proto::Strings pooled;
    for (const auto& route : pool.routes_named({.host = asked.host})) {
        if ((!asked.user.empty() && route->address.user != asked.user) ||
            (asked.port != 0 && route->address.port != asked.port)) {
            pooled.push_back(route->address.text());
        }
    }
    return pooled.empty()
               ? ""
               : cat(" (the broker holds ", proto::join(pooled, " and "), "; check the user and the port)");
}

Task<std::optional<TransferTarget>> find_target(Pool& pool, Caller& caller, const proto::Host& source,
                                                const std::vector<DelegateRule>& rules,
                                                proto::Address asked) {
    if (auto pooled = co_await find_held(pool, rules, asked)) {
        co_return pooled;
    }
    for (const auto& literal : literal_targets(rules, asked)) {
        proto::Resolved resolved = co_await caller.resolve(literal);
        if (!resolved.target && literal.host == asked.host) {
            proto::fail(literal.text(), ": ", resolved.error);
        }
        if (!resolved.target) {
            continue;
        }
        proto::Host& host = resolved.target->host;
        const proto::Strings names{literal.host, host.endpoint.host};
        if (proto::has(names, asked.host) &&
            covers({asked.user, "*", asked.port}, names, host.endpoint.user, host.endpoint.port) &&
            !proto::has_wildcard(asked.user)) {
            host.trust.strictness = proto::Strictness::yes;
            for (auto& jump : resolved.target->jumps) {
                jump.trust.strictness = proto::Strictness::yes;
            }
            co_return TransferTarget{pool.route_to(*resolved.target),
                                     {*resolved.target},
                                     permission(rules, names, host.endpoint.address()).value_or(false)};
        }
    }
    if (permission(rules, {asked.host}, asked)) {
        const proto::LoginOptions options{.config_file = source.login_options.config_file};
        throw proto::Failure(proto::Cause::other,
                             cat("no connection to ", asked.text(), " is held", near_matches(pool, asked)),
                             {proto::Hint::Kind::log_in, options.command_for(asked)});
    }
    co_return std::nullopt;
}

} // namespace broker
