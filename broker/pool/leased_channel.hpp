#pragma once

#include "broker/pool/route.hpp"

/// Getting an open channel from a route, whatever refusals and dead connections lie in the way. Nothing of
/// the caller's is sent here, so every step may be retried. All of it runs on the route's executor.
namespace broker {

/// A channel, and the place that it takes. The server may keep the place after the channel is closed.
class LeasedChannel {
public:
    LeasedChannel() = default;
    LeasedChannel(std::shared_ptr<Lease> place, ChannelHandle handle)
        : lease(std::move(place)), channel(std::move(handle)) {}
    LeasedChannel(LeasedChannel&&) noexcept = default;
    LeasedChannel& operator=(LeasedChannel&& other) noexcept;
    ~LeasedChannel();

    std::shared_ptr<Lease> lease;
    ChannelHandle channel;
    bool sftp_started = false;
};

/// With `sftp_variables`, the session may have SFTP running already.
Task<LeasedChannel> open_session(Route& route, AcquireRequest acquisition,
                                 const proto::Strings* sftp_variables = nullptr);

/// Fails with Cause::no_slot unless a connection has one to spare now.
Task<LeasedChannel> open_free_session(Route& route, AcquireRequest acquisition);

Task<LeasedChannel> open_tunnel(Route& route, AcquireRequest acquisition, proto::Socket destination);

/// Finds out whether the server allows fewer sessions than usual, by asking for that many.
Task<> measure_session_limit(PooledConnection& pooled);

/// A session for a command that will need further ones; see Use::delegating. The count includes this one.
Task<LeasedChannel> open_delegating_session(Route& route, AcquireRequest acquisition,
                                            std::size_t sessions_needed);

/// A place on a connection that has just been heard from.
Task<std::shared_ptr<Lease>> acquire_live(Route& route, AcquireRequest acquisition);

} // namespace broker
