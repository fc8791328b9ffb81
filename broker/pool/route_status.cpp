#include "broker/pool/route_status.hpp"

namespace broker {
namespace {

using State = proto::ConnectionPhase;

proto::ConnectionStatus describe_connection(const PooledConnection& pooled, bool whole_commands) {
    const ConnectionState& state = pooled.state();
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
    if (const std::size_t limit = state.session_limit(Clock::now()); limit != unlimited) {
        status.slots = limit;
    }
    for (const ConnectionUser& user : pooled.users) {
        if (!user.activity.kind.empty()) {
            status.channels.push_back(user.activity.describe(whole_commands));
        }
    }
    return status;
}

} // namespace

std::optional<std::chrono::seconds> time_left(Route& route) {
    const Time expiry = route.scheduler().term().expiry(route.names.settings().expire_after);
    if (expiry == never) {
        return std::nullopt;
    }
    return std::max(std::chrono::ceil<std::chrono::seconds>(expiry - Clock::now()), 0s);
}

void describe_route(Route& route, proto::Status& status, bool whole_commands) {
    const auto of_route = [&](proto::ConnectionStatus connection) {
        connection.address = route.address;
        connection.names = route.names.for_people();
        connection.via = route.via;
        connection.expires = time_left(route);
        connection.remembers_password = route.login.holds_secrets();
        connection.idle_timeout = route.scheduler().term().hold.value_or(route.names.settings().idle_timeout);
        connection.route = route.number;
        connection.typed_name = route.first_target.host.name;
        connection.config_file = route.first_target.host.login_options.config_file;
        return connection;
    };
    const std::size_t listed_before = status.connections.size();
    for (const auto& pooled : route.connections()) {
        auto connection = of_route(describe_connection(*pooled, whole_commands));
        connection.expires = pooled->state().expired ? 0s : connection.expires;
        status.connections.push_back(std::move(connection));
    }
    for (const Scheduler::Login& login : route.scheduler().logins()) {
        const State phase = login.reaching_since != never ? State::connecting : State::logging_in;
        status.connections.push_back(of_route({.state = proto::name_of(phase), .age = age_of(login.since)}));
    }
    if (route.is_reconnecting && status.connections.size() == listed_before) {
        status.connections.push_back(of_route({.state = proto::name_of(State::connecting)}));
    }
    if (status.connections.size() == listed_before && route.login.holds_secrets()) {
        status.remembered.push_back(of_route({}));
    }
    for (const auto& [caller, since, waits_for_login] : route.scheduler().queued()) {
        const AcquireRequest& request = route.request_of(caller);
        status.queued.push_back({route.address.text(), request.pid, age_of(since),
                                 waits_for_login ? "waits for the login" : "waits for a free slot",
                                 request.target.name_for_people()});
    }
}

} // namespace broker
