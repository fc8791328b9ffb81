#include "broker/pool/route.hpp"

/// What `broker status` shows of a route.
namespace broker {
namespace {

using State = proto::ConnectionPhase;

proto::ConnectionStatus describe_connection(const PooledConnection& pooled, const ConnectionState& state,
                                            bool whole_commands) {
    Connection& connection = pooled.connection();
    const State health = state.lifetime.retired() ? State::retiring : State::ready;
    proto::ConnectionStatus status{.state = proto::name_of(connection.silent() ? State::silent : health),
                                   .auth = pooled.login.credentials.methods,
                                   .cipher = connection.negotiated().ciphers.front(),
                                   .age = age_of(state.lifetime.opened()),
                                   .quiet = age_of(connection.last_heard()),
                                   .round_trip = std::chrono::duration_cast<std::chrono::microseconds>(
                                       connection.channels().round_trip()),
                                   .slots_used = static_cast<std::uint32_t>(state.sessions()),
                                   .bytes_sent = connection.bytes_sent(),
                                   .bytes_received = connection.bytes_received(),
                                   .logins_saved = std::max<std::uint64_t>(pooled.callers_served, 1) - 1,
                                   .key_exchange = connection.negotiated().key_exchange};
    for (const ConnectionUser& user : pooled.users) {
        if (!user.activity.kind.empty()) {
            status.channels.push_back(user.activity.describe(whole_commands));
        }
    }
    return status;
}

} // namespace

std::optional<std::chrono::seconds> Route::time_left() const {
    const Time expiry = scheduler_->term().expiry(names.settings().expire_after);
    if (expiry == never) {
        return std::nullopt;
    }
    return std::max(std::chrono::ceil<std::chrono::seconds>(expiry - Clock::now()), 0s);
}

void Route::describe(proto::Status& status, bool whole_commands) const {
    const auto of_route = [&](proto::ConnectionStatus connection) {
        connection.address = address;
        connection.names = names.for_people();
        connection.via = via;
        connection.expires = time_left();
        connection.remembers_password = !secrets_->empty();
        return connection;
    };
    const std::size_t listed_before = status.connections.size();
    for (const auto& pooled : connections()) {
        const ConnectionState& state = state_of(*pooled);
        auto connection = of_route(describe_connection(*pooled, state, whole_commands));
        if (const std::size_t limit = scheduler_->session_limit(state, Clock::now()); limit != unlimited) {
            connection.slots = limit;
        }
        connection.expires = state.expired ? 0s : connection.expires;
        status.connections.push_back(std::move(connection));
    }
    if (const auto& login = scheduler_->login()) {
        const State phase = login->reaching_since != never ? State::connecting : State::logging_in;
        status.connections.push_back(of_route({.state = proto::name_of(phase), .age = age_of(login->since)}));
    } else if (reconnecting_ && status.connections.size() == listed_before) {
        status.connections.push_back(of_route({.state = proto::name_of(State::connecting)}));
    }
    if (status.connections.size() == listed_before && !secrets_->empty()) {
        status.remembered.push_back(of_route({}));
    }
    for (const auto& [caller, since, waits_for_login] : scheduler_->queued()) {
        const AcquireRequest& request = waiters_.at(caller)->request;
        status.queued.push_back({address.text(), request.pid, age_of(since),
                                 waits_for_login ? "waits for the login" : "waits for a free slot",
                                 request.target.name_for_people()});
    }
}

} // namespace broker
