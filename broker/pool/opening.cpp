#include "broker/pool/opening.hpp"

#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

using proto::Cause;

/// A command sent into a dead connection cannot be retried, so after this much quiet the server must speak
/// first.
constexpr Duration trusted_quiet = 2s;
constexpr int max_lost_connections = 8;

/// One caller's way to a connection that answers.
class Search {
public:
    Search(Route& route, Demand demand) : route_(route), demand_(std::move(demand)) {}

    Task<std::shared_ptr<Lease>> next() {
        auto lease = co_await route_.acquire(demand_);
        demand_.returning = true;
        co_return lease;
    }

    /// Half of ConnectTimeout, which leaves the other half for a new connection.
    [[nodiscard]] Duration patience(const Lease& lease) const {
        const Duration half = Duration(demand_.target.host.connect_timeout) / 2;
        return lease.held().rebuildable()
                   ? std::min(half, 3s + 10 * lease.connection().channels().round_trip())
                   : half;
    }

    Task<bool> is_alive(Lease& lease) {
        Connection& connection = lease.connection();
        if (Clock::now() - connection.last_heard() < trusted_quiet && !connection.closed()) {
            co_return true;
        }
        co_return co_await connection.prove_alive(patience(lease));
    }

    /// Waits for the answer to an open, for as long as the server shows any sign of life.
    Task<bool> is_answered(Lease& lease, Channel& channel) {
        const Time deadline = Clock::now() + demand_.target.host.connect_timeout + 1min;
        const Duration step = patience(lease) / 2;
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
        const bool silent = !lease.connection().closed();
        const std::string reason = silent ? "the server does not answer" : lease.connection().why_closed();
        if (++lost_ == max_lost_connections) {
            proto::fail(Cause::unreachable, "connection to ", route_.address.text(), " lost: ", reason);
        }
        demand_.attendant->debug("The held connection is of no use (", reason, "); connecting again");
        demand_.avoids_silent = demand_.avoids_silent || silent;
        auto& timeout = demand_.target.host.connect_timeout;
        timeout = std::max(
            1s, timeout - std::chrono::duration_cast<std::chrono::seconds>(silent ? patience(lease) : 0s));
    }

private:
    Route& route_;
    Demand demand_;
    int lost_ = 0;
};

Opened take_session(const std::shared_ptr<Lease>& lease, const proto::Strings* sftp_variables) {
    Spares& spares = lease->held().spares;
    Opened session(lease, sftp_variables != nullptr ? spares.take_sftp(*sftp_variables) : ChannelHandle());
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

/// Finds out whether the server allows fewer sessions than usual, by asking for that many.
Task<> measure_session_limit(Route& route, Held& held) {
    Multiplexer& channels = held.connection().channels();
    if (route.knows_session_limit(held)) {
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
    if (channels.peak_sessions() < usual_max_sessions && !held.connection().closed()) {
        route.learn_session_limit(channels.peak_sessions());
    }
}

} // namespace

Opened& Opened::operator=(Opened&& other) noexcept {
    std::swap(lease, other.lease);
    std::swap(channel, other.channel);
    sftp_started = other.sftp_started;
    return *this;
}

Opened::~Opened() {
    if (lease) {
        lease->abandon();
    }
}

Task<Opened> open_session(Route& route, Demand demand, const proto::Strings* sftp_variables) {
    Search search(route, std::move(demand));
    while (true) {
        const auto lease = co_await search.next();
        Opened session = take_session(lease, sftp_variables);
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
            lease->held().refusals_in_a_row = 0;
            co_return session;
        } else if (!route.refused(lease->held())) {
            proto::fail(route.address.text(), " refuses to open a session: ", session.channel->trouble());
        }
    }
}

Task<Opened> open_carrier(Route& route, Demand demand) {
    demand.use = Use::carrier;
    Opened session = co_await open_session(route, demand);
    co_await measure_session_limit(route, session.lease->held());
    session.lease->wake_route();
    co_return session;
}

Task<std::shared_ptr<Lease>> acquire_live(Route& route, Demand demand) {
    demand.use = Use::tunnel;
    Search search(route, std::move(demand));
    while (true) {
        auto lease = co_await search.next();
        if (co_await search.is_alive(*lease)) {
            co_return lease;
        }
        search.give_up_on(*lease);
    }
}

Task<Opened> open_tunnel(Route& route, Demand demand, proto::Socket destination) {
    for (int attempt = 1;; ++attempt) {
        const auto lease = co_await acquire_live(route, demand);
        if (!lease->may_forward) {
            proto::fail(Cause::denied, "forwarding through ", route.address.text(),
                        " is disabled, as its host key has changed");
        }
        Opened tunnel(lease, lease->connection().channels().open_tunnel(destination));
        // sshd answers only once its own connect has ended, so a long wait says nothing about this
        // connection.
        const bool answered =
            co_await await_open(*tunnel.channel, Clock::now() + demand.target.host.connect_timeout);
        if (tunnel.channel->state() == Channel::State::open) {
            co_return tunnel;
        }
        if (!lease->connection().closed() || attempt == max_lost_connections) {
            proto::fail(Cause::unreachable, "connect to host ", destination.text(), " through ",
                        route.address.text(), ": ",
                        answered ? tunnel.channel->trouble() : "Connection timed out");
        }
    }
}

} // namespace broker
