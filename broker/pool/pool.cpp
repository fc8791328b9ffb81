#include "broker/pool/pool.hpp"

#include "broker/log/log.hpp"
#include "broker/pool/descriptors.hpp"
#include "broker/pool/leased_channel.hpp"
#include "broker/pool/route_restart.hpp"
#include "broker/ssh/splice.hpp"
#include "proto/name_note.hpp"

namespace broker {
namespace {

/// For clients, key files, the agent and name lookups.
constexpr std::size_t spare_descriptors = 12;
/// The most that a connection keeps: a ProxyCommand's three pipes.
constexpr std::size_t descriptors_per_connection = 3;

Task<> carry_tunnel(LeasedChannel tunnel, proto::Fd end) {
    const Activity& activity = tunnel.lease->activity();
    audit::Entry entry("forward", activity.subject, {{"forward", "jump to " + activity.command}});
    entry.succeed();
    const AtExit count([&] { entry.set_bytes(activity.bytes_sent, activity.bytes_received); });
    Stream socket(co_await boost::asio::this_coro::executor, std::move(end));
    const SpliceMeter meter = std::bind_front(&Activity::carried, &tunnel.lease->activity());
    co_await splice(*tunnel.channel, socket, meter);
}

/// The nested connection gets one end of a socket pair, so it needs nothing of the jump host's executor.
Task<JumpTunnel> open_jump(std::shared_ptr<Route> route, AcquireRequest acquisition,
                           proto::Socket destination) {
    LeasedChannel tunnel = co_await open_tunnel(*route, acquisition, destination);
    // The callers on the nested connection apply their own.
    tunnel.lease->waive_keepalive();
    tunnel.lease->activity().kind = "jump";
    tunnel.lease->activity().may_serve_others = true;
    tunnel.lease->activity().command = proto::Address{"", destination.host, destination.port}.text();
    auto ends = proto::os::socket_pair();
    JumpTunnel opened{std::move(ends.second), tunnel.lease->pooled().hops()};
    Job(route->executor(), carry_tunnel(std::move(tunnel), std::move(ends.first))).detach();
    co_return opened;
}

Task<> visit_route(Route& route, const std::function<void(Route&)>& visit) {
    visit(route);
    co_return;
}

} // namespace

Pool::Pool(ExecutorPool& executors, Settings settings)
    : executors_(executors), settings_(std::make_shared<const Settings>(std::move(settings))) {
    services_.tunnel = std::bind_front(&Pool::tunnel, this);
    services_.reserve_descriptors = std::bind_front(&Pool::reserve_descriptors, this);
}

std::shared_ptr<Route> Pool::route_to(const proto::Target& target) {
    const std::string key = target.reuse ? target.route_key() : proto::cat("private ", private_routes_++);
    const auto route = routes_.obtain(key, [&] {
        const auto& endpoint = target.host.endpoint;
        const std::string server = proto::cat(endpoint.host, ' ', endpoint.port);
        return std::make_shared<Route>(
            target, target.reuse ? ++shared_routes_ : 0,
            servers_.obtain(server, [&] { return std::make_shared<RemoteServer>(executors_.next()); }),
            services_);
    });
    if (route->names.add(target.host.name, settings())) {
        log::info(proto::NameNote{target.host.name, route->address}.text());
    }
    if (route->names.add_inventory_name(target.inventory_name)) {
        log::info(proto::NameNote{target.inventory_name, route->address}.text());
    }
    if (winding_down_) {
        post(route->executor(), [route] { route->scheduler().wind_down(); });
    }
    return route;
}

void Pool::restore(const SavedRoute& saved) {
    const auto route = route_to(saved.target);
    for (const std::string& name : saved.names) {
        route->names.add(name, settings());
    }
    for (const std::string& name : saved.inventory_names) {
        route->names.add_inventory_name(name);
    }
    restore_route(*route, saved);
}

std::vector<std::shared_ptr<Route>> Pool::routes_named(const proto::Address& address) const {
    auto named = routes();
    std::erase_if(named, [&](const auto& route) {
        return !proto::has(route->names.all(), proto::lower(address.host)) ||
               (!address.user.empty() && address.user != route->address.user) ||
               (address.port != 0 && address.port != route->address.port);
    });
    return named;
}

std::shared_ptr<const Settings> Pool::settings() const {
    const std::scoped_lock lock(mutex_);
    return settings_;
}

void Pool::apply(Settings settings) {
    const auto fresh = std::make_shared<const Settings>(std::move(settings));
    {
        const std::scoped_lock lock(mutex_);
        settings_ = fresh;
    }
    audit::set_limit(fresh->audit_bytes());
    for (const auto& route : routes()) {
        route->names.apply(fresh);
        route->wake();
    }
}

Task<JumpTunnel> Pool::tunnel(proto::Target jump, proto::Socket destination,
                              std::shared_ptr<Prompter> prompter) {
    const auto route = route_to(jump);
    const AcquireRequest acquisition{std::move(jump), std::move(prompter)};
    co_return co_await run_on(route->executor(), open_jump(route, acquisition, destination));
}

Task<> Pool::wind_down() {
    winding_down_ = true;
    const std::function<void(Route&)> wind_down = [this](Route& route) {
        if (handed_over_) {
            route.login.mark_handed_over();
        }
        route.scheduler().wind_down();
    };
    co_await visit_routes(routes(), wind_down);
}

Task<> Pool::forget_ended_runs() const {
    // A jump host is in use until it has seen the connection through it close.
    constexpr Duration pause_for_jump_hosts = 20ms;
    bool has_closed_any = true;
    const std::function<void(Route&)> forget = [&](Route& route) {
        has_closed_any = (route.forgetting.end_what_is_due(route) && !route.via.empty()) || has_closed_any;
    };
    while (std::exchange(has_closed_any, false)) {
        co_await visit_routes(routes(), forget);
        co_await sleep_for(has_closed_any ? pause_for_jump_hosts : Duration(0));
    }
}

Task<> Pool::doubt_proxied_connections() const {
    auto proxied = routes();
    std::erase_if(proxied, [](const auto& route) { return route->via.empty(); });
    const std::function<void(Route&)> doubt = [](const Route& route) {
        for (const auto& pooled : route.connections()) {
            pooled->is_in_doubt = true;
        }
    };
    co_await visit_routes(proxied, doubt);
}

Task<> Pool::make_room() {
    const std::size_t wanted = spare_descriptors + descriptors_per_connection * reservations_;
    const std::size_t missing = wanted - free_descriptors(wanted);
    if (missing == 0) {
        co_return;
    }
    std::vector<Time> last_uses;
    const std::function<void(Route&)> collect = [&](Route& route) {
        for (const auto& pooled : route.connections()) {
            if (pooled->state().is_dispensable() && !route.scheduler().has_queue()) {
                last_uses.push_back(pooled->state().lifetime.last_used());
            }
        }
    };
    co_await visit_routes(routes(), collect);
    if (last_uses.empty()) {
        co_return;
    }
    // A few more than are missing, so that not every login has to visit every route.
    const std::size_t count = std::min(missing + last_uses.size() / 16, last_uses.size());
    std::ranges::sort(last_uses);
    const std::function<void(Route&)> evict = [&](Route& route) {
        route.scheduler().evict(last_uses[count - 1]);
        route.step();
    };
    co_await visit_routes(routes(), evict);
}

Task<std::shared_ptr<void>> Pool::reserve_descriptors(Time deadline) {
    ++reservations_;
    const std::shared_ptr<void> reservation(nullptr, [this](void*) { --reservations_; });
    co_await make_room();
    // Busy connections have them all. Nothing announces that a descriptor is free, so look now and then.
    while (free_descriptors(spare_descriptors) < spare_descriptors * 2 / 3 && Clock::now() < deadline) {
        co_await sleep_for(50ms);
        co_await make_room();
    }
    co_return reservation;
}

Task<> visit_routes(std::vector<std::shared_ptr<Route>> routes, const std::function<void(Route&)>& visit) {
    for (const auto& route : routes) {
        co_await run_on(route->executor(), visit_route(*route, visit));
    }
}

} // namespace broker
