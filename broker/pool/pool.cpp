#include "broker/pool/pool.hpp"

#include "broker/pool/opening.hpp"
#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

Task<> carry_tunnel(Opened tunnel, proto::Fd end) {
    Stream socket(co_await boost::asio::this_coro::executor, std::move(end));
    const SpliceMeter meter = std::bind_front(&Activity::carried, &tunnel.lease->activity);
    co_await splice(*tunnel.channel, socket, &meter);
}

/// The nested connection gets one end of a socket pair, so it needs nothing of the jump host's lane.
Task<proto::Fd> open_jump(std::shared_ptr<Route> route, Demand demand, proto::Socket destination) {
    Opened tunnel = co_await open_tunnel(*route, demand, destination);
    tunnel.lease->activity.kind = "jump";
    tunnel.lease->activity.command = proto::Address{"", destination.host, destination.port}.text();
    auto ends = socket_pair();
    Job(route->lane(), carry_tunnel(std::move(tunnel), std::move(ends.first))).detach();
    co_return std::move(ends.second);
}

Task<> visit_route(Route& route, const std::function<void(Route&)>& visit) {
    visit(route);
    co_return;
}

} // namespace

Pool::Pool(Lanes& lanes, Settings settings)
    : lanes_(lanes), settings_(std::make_shared<const Settings>(std::move(settings))) {
    services_.tunnel = std::bind_front(&Pool::tunnel, this);
}

std::shared_ptr<Route> Pool::route_to(const proto::Target& target) {
    const std::string key = target.reuse ? target.route_key() : proto::cat("private ", private_routes_++);
    const auto route = routes_.obtain(key, [&] {
        const auto& endpoint = target.host.endpoint;
        const std::string server = proto::cat(endpoint.host, ' ', endpoint.port);
        return std::make_shared<Route>(
            target, servers_.obtain(server, [&] { return std::make_shared<RemoteServer>(lanes_.next()); }),
            services_);
    });
    route->introduce(target.host, *settings());
    return route;
}

std::vector<std::shared_ptr<Route>> Pool::routes_named(const proto::Address& address) const {
    auto named = routes();
    std::erase_if(named, [&](const auto& route) {
        return !proto::has(route->names(), proto::lower(address.host)) ||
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
    for (const auto& route : routes()) {
        route->apply(*fresh);
    }
}

Task<proto::Fd> Pool::tunnel(proto::Target jump, proto::Socket destination,
                             std::shared_ptr<Attendant> attendant) {
    const auto route = route_to(jump);
    const Demand demand{std::move(jump), std::move(attendant)};
    co_return co_await run_on(route->lane(), open_jump(route, demand, destination));
}

Task<> visit_routes(std::vector<std::shared_ptr<Route>> routes, const std::function<void(Route&)>& visit) {
    for (const auto& route : routes) {
        co_await run_on(route->lane(), visit_route(*route, visit));
    }
}

} // namespace broker
