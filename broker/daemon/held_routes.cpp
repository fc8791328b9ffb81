#include "broker/daemon/held_routes.hpp"

namespace broker {
namespace {

using proto::cat;

std::optional<proto::Target> way_to(const Route& route) {
    if (const auto in_service = route.connections_for(""); !in_service.empty()) {
        return in_service.back()->origin;
    }
    const auto& repeatable = route.login.repeatable();
    return repeatable ? std::optional(repeatable->target) : std::nullopt;
}

} // namespace

Task<std::optional<proto::Target>> held_target(const Pool& pool, std::uint64_t route, proto::Target callers) {
    auto numbered = pool.routes();
    std::erase_if(numbered, [&](const auto& one) { return one->number != route || !one->shared; });
    std::optional<proto::Target> target;
    const std::function<void(Route&)> look = [&](const Route& held) { target = way_to(held); };
    co_await visit_routes(numbered, look);
    if (target) {
        const bool is_inventorys = proto::has(numbered.front()->names.in_inventory(), callers.inventory_name);
        target->inventory_name = is_inventorys ? callers.inventory_name : "";
        target->run = callers.run;
        target->prefers_to_queue = target->wants_proxy_errors = target->brings_password = false;
        target->host.authentication.batch_mode = true;
    }
    co_return target;
}

proto::Failure naming_held_routes(const proto::Failure& failure, const Pool& pool, const Route& route,
                                  const proto::Target& target) {
    if (failure.cause() != proto::Cause::denied && failure.cause() != proto::Cause::unreachable) {
        return failure;
    }
    proto::Strings namesakes;
    for (const auto& other : pool.routes()) {
        if (other.get() == &route || !other->shared || other->text() == route.text()) {
            continue;
        }
        // Routes to one server share an executor.
        const bool is_same_server =
            other->address.host == route.address.host && other->address.port == route.address.port;
        if (is_same_server && !other->connections().empty()) {
            return {failure.cause(), cat(failure.reason(), " (the broker holds ", other->text(), ')'),
                    failure.hint()};
        }
        if (target.inventory_name.empty() && proto::has(other->names.in_inventory(), target.host.name)) {
            namesakes.push_back(other->text());
        }
    }
    if (namesakes.empty()) {
        return failure;
    }
    return {failure.cause(),
            cat(failure.reason(), "; ", target.host.name,
                " is an inventory's name, which ssh does not read, for ", proto::join(namesakes, " and ")),
            {proto::Hint::Kind::use_inventory}};
}

} // namespace broker
