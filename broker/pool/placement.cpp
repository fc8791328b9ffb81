#include "broker/pool/placement.hpp"

#include <algorithm>
#include <optional>

namespace broker {
namespace {

template <class Predicate>
std::optional<std::size_t> first(const RouteState& route, Predicate predicate) {
    const auto found = std::ranges::find_if(route.connections, predicate);
    return found == route.connections.end()
               ? std::nullopt
               : std::optional(static_cast<std::size_t>(found - route.connections.begin()));
}

bool has_room(const RouteState& route) {
    return static_cast<std::size_t>(std::ranges::count(route.connections, true, &Candidate::counts)) <
           route.max_connections;
}

/// No more delegating commands run than could all have the sessions that they need, out of the slots that the
/// route could have. The first one measures the server's limit.
std::size_t max_delegating(const RouteState& route, const Candidate& example) {
    if (!route.knows_session_limit) {
        return 1;
    }
    const std::size_t pooled =
        static_cast<std::size_t>(std::ranges::count(route.connections, true, &Candidate::fits));
    const bool would_grow = example.rebuildable && route.may_grow && !route.prefers_to_queue;
    const std::size_t connections = would_grow ? std::max(pooled, route.max_connections) : pooled;
    const std::size_t slots = connections * (example.limit == unlimited ? usual_max_sessions : example.limit);
    return std::max<std::size_t>(1, slots / route.sessions_needed);
}

Decision decide_without_connection(const RouteState& route) {
    if (route.logging_in) {
        return {Decision::Action::wait};
    }
    if (has_room(route)) {
        return {Decision::Action::log_in};
    }
    if (const auto idle = first(
            route, [](const Candidate& other) { return other.counts && other.idle && other.rebuildable; })) {
        return {Decision::Action::replace, *idle};
    }
    // What only a person could rebuild is never given up, so waiting for it would be for ever.
    const auto replaceable =
        first(route, [](const Candidate& other) { return other.counts && other.rebuildable; });
    return {replaceable ? Decision::Action::wait : Decision::Action::log_in};
}

} // namespace

Decision decide(const RouteState& route, Use use) {
    const auto fitting = first(route, [](const Candidate& connection) { return connection.fits; });
    if (!fitting) {
        return decide_without_connection(route);
    }
    if (use == Use::tunnel) {
        return {Decision::Action::use, *fitting};
    }
    if (use == Use::delegating && route.delegating >= max_delegating(route, route.connections[*fitting])) {
        return {Decision::Action::wait};
    }
    if (const auto free = first(route, [](const Candidate& connection) {
            return connection.fits && connection.sessions < connection.limit;
        })) {
        return {Decision::Action::use, *free};
    }
    if (route.logging_in) {
        return {Decision::Action::wait};
    }
    const auto model =
        first(route, [](const Candidate& connection) { return connection.fits && connection.rebuildable; });
    const bool slot_will_come = route.transient > 0 || (use != Use::transfer && route.delegating > 0);
    if (model && route.may_grow && has_room(route) && !(route.prefers_to_queue && slot_will_come)) {
        return {Decision::Action::grow, *model};
    }
    return {use == Use::command || slot_will_come ? Decision::Action::wait : Decision::Action::refuse};
}

} // namespace broker
