#pragma once

#include "broker/async/executor_pool.hpp"
#include "broker/pool/route.hpp"

namespace broker {

/// Every route, and the settings in force. Usable from any thread.
class Pool {
public:
    Pool(ExecutorPool& executors, Settings settings);

    /// The shared route to a target, or a new private one if the target forbids reuse.
    std::shared_ptr<Route> route_to(const proto::Target& target);

    [[nodiscard]] std::vector<std::shared_ptr<Route>> routes() const { return routes_.all(); }

    /// The routes that go by the address's host, and have its user and port if it gives them.
    [[nodiscard]] std::vector<std::shared_ptr<Route>> routes_named(const proto::Address& address) const;

    /// Takes over an earlier daemon's route, before the executors run.
    void restore(const SavedRoute& saved);

    [[nodiscard]] std::shared_ptr<const Settings> settings() const;
    void apply(Settings settings);

    /// Has every route, and each later one, forget its secrets and close its connections once they are idle.
    Task<> wind_down();

    /// While this is set, a successor has the routes as they were, and hears of no change.
    void set_handed_over(bool handed_over) { handed_over_ = handed_over; }
    [[nodiscard]] bool keeps_new_logins() const { return !winding_down_ && !handed_over_; }

    /// Ends now what finished runs of `broker with --forget` brought.
    Task<> forget_ended_runs() const;

    /// For when forwards have been cut. A ProxyCommand that went through one may not notice until it is
    /// written to.
    Task<> doubt_proxied_connections() const;

    /// If descriptors are running out, closes the idle connections that were used longest ago and can be
    /// rebuilt unattended.
    Task<> make_room();

    [[nodiscard]] std::shared_ptr<Prompter> relayed_prompter(const std::string& token) const {
        return services_.relay.find(token);
    }

private:
    Task<JumpTunnel> tunnel(proto::Target jump, proto::Socket destination,
                            std::shared_ptr<Prompter> prompter);
    Task<std::shared_ptr<void>> reserve_descriptors(Time deadline);

    ExecutorPool& executors_;
    LoginServices services_;
    WeakRegistry<RemoteServer> servers_;
    WeakRegistry<Route> routes_;
    std::atomic<std::uint64_t> shared_routes_ = 0;
    std::atomic<std::uint64_t> private_routes_ = 0;
    std::atomic<std::size_t> reservations_ = 0;
    std::atomic<bool> winding_down_ = false;
    std::atomic<bool> handed_over_ = false;
    mutable std::mutex mutex_;
    std::shared_ptr<const Settings> settings_;
};

/// Calls `visit` for each route in turn, on that route's own executor.
Task<> visit_routes(std::vector<std::shared_ptr<Route>> routes, const std::function<void(Route&)>& visit);

} // namespace broker
