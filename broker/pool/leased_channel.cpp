#include "broker/pool/leased_channel.hpp"

#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

using proto::Cause;

/// A command sent into a dead connection cannot be retried, so after this much quiet the server must speak
/// first.
constexpr Duration trusted_quiet = 2s;
constexpr int max_lost_connections = 8;

/// One caller's way to a connection that answers.
class ConnectionSearch {
public:
    ConnectionSearch(Route& route, AcquireRequest acquisition)
        : route_(route), acquisition_(std::move(acquisition)) {}

    Task<std::shared_ptr<Lease>> next() {
        auto lease = co_await route_.acquire(acquisition_);
        acquisition_.returning = true;
        co_return lease;
    }

    /// Half of ConnectTimeout, which leaves the other half for a new connection.
    [[nodiscard]] Duration reply_timeout(const Lease& lease) const {
        const Duration half = Duration(acquisition_.target.host.connect_timeout) / 2;
        return lease.pooled().rebuildable()
                   ? std::min(half, 3s + 10 * lease.connection().channels().round_trip())
                   : half;
    }

    Task<bool> is_alive(Lease& lease) {
        Connection& connection = lease.connection();
        const bool is_in_doubt = std::exchange(lease.pooled().is_in_doubt, false);
        if (Clock::now() - connection.last_heard() < trusted_quiet && !connection.closed() && !is_in_doubt) {
            co_return true;
        }
        co_return co_await connection.prove_alive(reply_timeout(lease));
    }

    /// Waits for the answer to an open, for as long as the server shows any sign of life.
    Task<bool> is_answered(Lease& lease, Channel& channel) {
        const Time deadline = Clock::now() + acquisition_.target.host.connect_timeout + 1min;
        const Duration step = reply_timeout(lease) / 2;
        for (Time asked = Clock::now(); !co_await await_open(channel, asked + step); asked = Clock::now()) {
            if (lease.connection().last_heard() < asked) {
                if (!co_await lease.connection().prove_alive(step)) {
                    co_return false;
                }
            }
            if (Clock::now() >= deadline) {
                proto::fail(Cause::unreachable, route_.address.text(),
                            " did not answer a request for a session");
            }
        }
        co_return !lease.connection().closed();
    }

    void give_up_on(const Lease& lease) {
        lease.pooled().check_not_dismissed();
        const bool silent = !lease.connection().closed();
        const std::string reason = silent ? "the server does not answer" : lease.connection().why_closed();
        if (++lost_ == max_lost_connections) {
            proto::fail(Cause::unreachable, "connection to ", route_.address.text(), " lost: ", reason);
        }
        acquisition_.prompter->debug("The held connection is of no use (", reason, "); connecting again");
        acquisition_.avoids_silent = acquisition_.avoids_silent || silent;
        auto& timeout = acquisition_.target.host.connect_timeout;
        timeout = std::max(1s, timeout - std::chrono::duration_cast<std::chrono::seconds>(
                                             silent ? reply_timeout(lease) : 0s));
    }

private:
    Route& route_;
    AcquireRequest acquisition_;
    int lost_ = 0;
};

LeasedChannel take_session(const std::shared_ptr<Lease>& lease, const proto::Strings* sftp_variables) {
    Spares& spares = lease->pooled().spares;
    LeasedChannel session(lease,
                          sftp_variables != nullptr ? spares.take_sftp(*sftp_variables) : ChannelHandle());
    session.sftp_started = static_cast<bool>(session.channel);
    if (!session.channel) {
        session.channel = spares.take_blank();
    }
    if (!session.channel) {
        session.channel = lease->connection().channels().open("session");
    }
    session.channel->keep(lease);
    lease->wake_route();
    return session;
}

/// False if the server will never allow a session.
bool may_retry_refused(const Lease& lease) {
    PooledConnection& pooled = lease.pooled();
    const bool spares_were_in_the_way = pooled.spares.yield(Clock::now());
    pooled.observe();
    return spares_were_in_the_way || pooled.state().session_refused(lease.id(), Clock::now());
}

} // namespace

LeasedChannel& LeasedChannel::operator=(LeasedChannel&& other) noexcept {
    std::swap(lease, other.lease);
    std::swap(channel, other.channel);
    sftp_started = other.sftp_started;
    return *this;
}

LeasedChannel::~LeasedChannel() {
    if (lease) {
        lease->abandon();
    }
}

Task<LeasedChannel> open_session(Route& route, AcquireRequest acquisition,
                                 const proto::Strings* sftp_variables) {
    ConnectionSearch search(route, std::move(acquisition));
    while (true) {
        const auto lease = co_await search.next();
        LeasedChannel session = take_session(lease, sftp_variables);
        // The answer to an open proves the server alive. A spare has had its answer already.
        bool alive = false;
        if (session.channel->state() == Channel::State::opening) {
            alive = co_await search.is_answered(*lease, *session.channel);
        } else {
            alive = co_await search.is_alive(*lease);
        }
        if (!alive) {
            search.give_up_on(*lease);
        } else if (session.channel->state() == Channel::State::open) {
            lease->pooled().state().session_opened();
            lease->wake_route();
            co_return session;
        } else if (!may_retry_refused(*lease)) {
            proto::fail(route.address.text(), " refuses to open a session: ", session.channel->error());
        }
    }
}

Task<LeasedChannel> open_free_session(Route& route, AcquireRequest acquisition) {
    const auto lease = co_await route.borrow(acquisition, "");
    if (lease) {
        LeasedChannel session = take_session(lease, nullptr);
        co_await await_open(*session.channel, Clock::now() + acquisition.target.host.connect_timeout);
        if (session.channel->state() == Channel::State::open) {
            lease->pooled().state().session_opened();
            co_return session;
        }
    }
    proto::fail(Cause::no_slot, "no session is free on ", route.address.text());
}

Task<> measure_session_limit(PooledConnection& pooled) {
    Multiplexer& channels = pooled.connection().channels();
    pooled.observe();
    if (pooled.state().knows_session_limit(Clock::now())) {
        co_return;
    }
    std::vector<ChannelHandle> probes;
    while (channels.open_sessions() + probes.size() < usual_max_sessions) {
        probes.push_back(channels.open("session"));
    }
    const Time deadline = Clock::now() + 10s;
    for (const auto& probe : probes) {
        co_await await_open(*probe, deadline);
    }
    if (!pooled.connection().closed()) {
        pooled.observe();
        pooled.state().limit_measured(Clock::now());
    }
}

Task<LeasedChannel> open_delegating_session(Route& route, AcquireRequest acquisition,
                                            std::size_t sessions_needed) {
    acquisition.use = Use::delegating;
    acquisition.sessions_needed = sessions_needed;
    LeasedChannel session = co_await open_session(route, acquisition);
    co_await measure_session_limit(session.lease->pooled());
    session.lease->wake_route();
    co_return session;
}

Task<std::shared_ptr<Lease>> acquire_live(Route& route, AcquireRequest acquisition) {
    acquisition.use = Use::tunnel;
    ConnectionSearch search(route, std::move(acquisition));
    while (true) {
        auto lease = co_await search.next();
        if (co_await search.is_alive(*lease)) {
            co_return lease;
        }
        search.give_up_on(*lease);
    }
}

Task<LeasedChannel> open_tunnel(Route& route, AcquireRequest acquisition, proto::Socket destination) {
    for (int attempt = 1;; ++attempt) {
        const auto lease = co_await acquire_live(route, acquisition);
        if (!lease->may_forward()) {
            proto::fail(Cause::denied, "forwarding through ", route.address.text(),
                        " is disabled, as its host key has changed");
        }
        LeasedChannel tunnel(lease, lease->connection().channels().open_tunnel(destination));
        // sshd answers only once its own connect has ended, so a long wait says nothing about this
        // connection.
        const bool answered =
            co_await await_open(*tunnel.channel, Clock::now() + acquisition.target.host.connect_timeout);
        if (tunnel.channel->state() == Channel::State::open) {
            co_return tunnel;
        }
        lease->pooled().check_not_dismissed();
        if (!lease->connection().closed() || attempt == max_lost_connections) {
            proto::fail(Cause::unreachable, "connect to host ", destination.text(), " through ",
                        route.address.text(), ": ",
                        answered ? tunnel.channel->error() : "Connection timed out");
        }
    }
}

} // namespace broker
