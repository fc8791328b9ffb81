#include "broker/pool/route_restart.hpp"

#include "broker/log/log.hpp"

#include <ranges>

namespace broker {
namespace {

proto::Strings jumps_with_secrets(const PooledConnection& pooled) {
    proto::Strings keys;
    proto::Target target = pooled.origin;
    for (const Hop& hop : std::views::reverse(pooled.login.jumps)) {
        target = target.last_jump();
        if (hop.took_typed_secret) {
            keys.push_back(target.route_key());
        }
    }
    return keys;
}

Task<> reconnect(std::shared_ptr<Route> route, proto::Strings masters) {
    const AtExit over([&] { route->is_reconnecting = false; });
    const Time last_used = route->scheduler().term().last_used;
    route->step(); // which forgets a login that has expired meanwhile
    if (!route->login.repeatable()) {
        co_return;
    }
    AcquireRequest request = *route->login.repeatable();
    request.use = Use::tunnel;
    try {
        const auto lease = co_await route->acquire(request);
        PooledConnection& pooled = lease->pooled();
        pooled.masters.insert(masters.begin(), masters.end());
        lease->abandon();
        // No caller has asked for it, so it must not start the idle timeout again.
        if (pooled.callers_served == 1) {
            route->scheduler().term().last_used = last_used;
            pooled.state().lifetime.use(last_used);
        }
    } catch (const proto::Failure& failure) {
        log::info("left the login to ", route->text(), " to the next caller: ", failure.what());
    }
}

} // namespace

RestartOutlook restart_outlook(Route& route) {
    RestartOutlook outlook{route.first_target.route_key(), route.text()};
    if (!route.shared) {
        return outlook;
    }
    const auto has_reached = [](const Scheduler::Login& login) { return login.reaching_since == never; };
    outlook.can_log_in_alone = route.login.repeatable().has_value();
    outlook.is_in_first_login =
        !outlook.can_log_in_alone && std::ranges::any_of(route.scheduler().logins(), has_reached);
    for (const auto& pooled : route.connections()) {
        if (pooled->state().in_service()) {
            outlook.needs_person = outlook.needs_person || !pooled->rebuildable();
            std::ranges::copy(jumps_with_secrets(*pooled), std::back_inserter(outlook.jumps_with_secrets));
        }
    }
    return outlook;
}

bool may_need_login(Route& route) {
    const auto is_delegating = [](const auto& pooled) {
        return pooled->state().count_leases(&LeaseState::is_delegating) > 0;
    };
    return route.scheduler().has_queue() || !route.scheduler().logins().empty() ||
           std::ranges::any_of(route.connections(), is_delegating);
}

std::optional<SavedRoute> save_route(Route& route) {
    route.step();
    if (!route.shared || route.scheduler().term().began == never) {
        return std::nullopt;
    }
    SavedRoute saved{.target = route.first_target,
                     .names = route.names.all(),
                     .inventory_names = route.names.in_inventory(),
                     .term = route.scheduler().term(),
                     .was_connected = route.is_reconnecting,
                     .to_forget = route.forgetting.debt};
    route.login.save(saved);
    for (const auto& pooled : route.connections()) {
        std::ranges::copy(pooled->masters, std::back_inserter(saved.masters));
        saved.term.last_used = std::max(saved.term.last_used, pooled->state().last_used(Clock::now()));
        saved.was_connected = saved.was_connected || pooled->state().in_service();
    }
    return saved;
}

void restore_route(Route& route, const SavedRoute& saved) {
    route.login.restore(saved, route.subject_for(saved.target, {}));
    route.forgetting.debt = saved.to_forget;
    route.scheduler().inherit(saved.term);
    route.keep_maintained();
    if (route.login.repeatable() && saved.was_connected) {
        route.is_reconnecting = true;
        Job(route.executor(), reconnect(route.shared_from_this(), saved.masters)).detach();
    }
}

} // namespace broker
