#include "client/fleet/member.hpp"

#include "client/session/request.hpp"
#include "client/system/io.hpp"

#include <map>
#include <set>

namespace client {
namespace {

using Held = proto::ConnectionStatus;

/// One part of a pattern, between commas.
struct Term {
    proto::Address address;
    bool excludes = false;

    static Term parse(std::string_view text) {
        const bool excludes = text.starts_with('!');
        auto address = proto::Address::parse(text.substr(excludes ? 1 : 0));
        if (!address) {
            proto::fail(text, " is not [user@]host[:port]");
        }
        address->host = address->host == "all" ? "*" : address->host;
        return {*address, excludes};
    }

    [[nodiscard]] bool selects(const Held& held) const { return address.selects(held.address, held.names); }

    /// The one of its names that this selects. The HostName is the last choice.
    [[nodiscard]] std::string name_of(const Held& held) const {
        const auto found =
            std::find_if(held.names.begin() + 1, held.names.end(),
                         [&](const std::string& name) { return address.selects(held.address, {name}); });
        const std::string& name =
            found != held.names.end() ? *found : held.names.at(held.names.size() > 1 ? 1 : 0);
        return proto::Address{address.user, name, address.port}.text();
    }
};

/// One for each route that can serve a call.
std::map<std::uint64_t, Held> held_routes(const proto::Status& status) {
    std::map<std::uint64_t, Held> routes;
    for (const auto* list : {&status.connections, &status.remembered}) {
        for (const Held& held : *list) {
            if (held.route != 0) {
                routes.emplace(held.route, held);
            }
        }
    }
    return routes;
}

[[noreturn]] void fail_ambiguous(const std::string& name, const Held& one, const Held& other) {
    proto::fail(name, " could mean ", proto::route_text(one.address, one.via), " or ",
                proto::route_text(other.address, other.via),
                "; name one as user@host:port, or give --inventory");
}

/// Those of SendEnv and SetEnv. None if the file that the login was made with is gone.
proto::Strings variables_of(const Held& held) {
    Given given;
    if (!held.config_file.empty()) {
        given.config_file = held.config_file;
    }
    try {
        return variables_for(Destination(given, {held.address.user, held.typed_name, held.address.port}));
    } catch (const proto::Failure&) {
        return {};
    }
}

FleetMember member_for(const std::string& name, const Held& held) {
    return {name, [name, held] {
                const proto::Target names{.inventory_name =
                                              proto::Address::parse(name).value_or(proto::Address()).host,
                                          .run = proto::RunId::from_environment()};
                return proto::Run{.target = names,
                                  .variables = variables_of(held),
                                  .without_agent = true,
                                  .held_route = held.route};
            }};
}

} // namespace

std::vector<FleetMember> select_held(const proto::Status& status, const std::string& pattern) {
    std::vector<Term> terms;
    std::ranges::transform(proto::split(pattern, ", "), std::back_inserter(terms), Term::parse);
    const auto routes = held_routes(status);
    const auto is_excluded = [&](const Held& held) {
        return std::ranges::any_of(terms,
                                   [&](const Term& term) { return term.excludes && term.selects(held); });
    };
    std::map<std::string, const Held*> by_name;
    std::set<std::uint64_t> taken;
    for (const Term& term : terms) {
        const Held* previous = nullptr;
        const bool is_one_name = !proto::has_wildcard(term.address.host);
        for (const auto& [number, held] : routes) {
            if (term.excludes || !term.selects(held) || is_excluded(held)) {
                continue;
            }
            if (is_one_name && previous != nullptr) {
                fail_ambiguous(term.address.text(), *previous, held);
            }
            previous = &held;
            if (!taken.insert(number).second) {
                continue;
            }
            if (const auto [named, is_new] = by_name.emplace(term.name_of(held), &held); !is_new) {
                fail_ambiguous(named->first, *named->second, held);
            }
        }
        const bool is_held =
            std::ranges::any_of(routes, [&](const auto& route) { return term.selects(route.second); });
        if (is_one_name && term.excludes && !is_held) {
            print_error("broker: !", proto::printable(term.address.text()),
                        " leaves out nothing, as it is not held\n");
        } else if (is_one_name && !is_held) {
            proto::fail(term.address.text(), " is not held; log in first, or give --inventory");
        }
    }
    if (by_name.empty()) {
        proto::fail("no held host matches ", pattern, "; see `broker status`, or give --inventory");
    }
    std::vector<FleetMember> members;
    std::ranges::transform(by_name, std::back_inserter(members),
                           [](const auto& entry) { return member_for(entry.first, *entry.second); });
    return members;
}

} // namespace client
