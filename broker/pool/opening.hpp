#pragma once

#include "broker/pool/route.hpp"

/// Getting an open channel from a route, whatever refusals and dead connections lie in the way. Nothing of
/// the caller's is sent here, so every step may be retried. All of it runs on the route's lane.
namespace broker {

/// A channel, and the place that it takes. The server may keep the place after the channel is closed.
class Opened {
public:
    Opened() = default;
    Opened(std::shared_ptr<Lease> place, ChannelHandle handle)
        : lease(std::move(place)), channel(std::move(handle)) {}
    Opened(Opened&&) noexcept = default;
    Opened& operator=(Opened&& other) noexcept;
    ~Opened();

    std::shared_ptr<Lease> lease;
    ChannelHandle channel;
    bool sftp_started = false;
};

/// With `sftp_variables`, the session may have SFTP running already.
Task<Opened> open_session(Route& route, Demand demand, const proto::Strings* sftp_variables = nullptr);

Task<Opened> open_tunnel(Route& route, Demand demand, proto::Socket destination);

/// A session for a command that will need further ones; see Use::carrier.
Task<Opened> open_carrier(Route& route, Demand demand);

/// A place on a connection that has just been heard from.
Task<std::shared_ptr<Lease>> acquire_live(Route& route, Demand demand);

} // namespace broker
