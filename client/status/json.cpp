#include "client/status/render.hpp"

#include <nlohmann/json.hpp>

namespace client {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json list_of(const std::vector<T>& items, Json (*convert)(const T&)) {
    Json list = Json::array();
    std::ranges::transform(items, std::back_inserter(list), convert);
    return list;
}

Json text_or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json expiry_json(const proto::ConnectionStatus& held) {
    return held.expires ? Json(held.expires->count()) : Json();
}

Json remembered_json(const proto::ConnectionStatus& route) {
    return {{"user", route.address.user}, {"host", route.address.host},     {"port", route.address.port},
            {"names", route.names},       {"via", text_or_null(route.via)}, {"expires_s", expiry_json(route)},
            {"remembers_password", true}};
}

Json channel_json(const proto::ChannelStatus& channel) {
    return {{"kind", channel.kind},
            {"pid", channel.pid == 0 ? Json() : Json(channel.pid)},
            {"command", channel.command},
            {"age_s", channel.age.count()},
            {"waiting_for", text_or_null(channel.waiting_for)},
            {"bytes_sent", channel.bytes_sent},
            {"bytes_received", channel.bytes_received}};
}

Json connection_json(const proto::ConnectionStatus& connection) {
    return {{"user", connection.address.user},
            {"host", connection.address.host},
            {"port", connection.address.port},
            {"names", connection.names},
            {"via", text_or_null(connection.via)},
            {"state", connection.state},
            {"auth", text_or_null(connection.auth)},
            {"cipher", text_or_null(connection.cipher)},
            {"kex", text_or_null(connection.key_exchange)},
            {"age_s", connection.age.count()},
            {"expires_s", expiry_json(connection)},
            {"idle_timeout_s", connection.idle_timeout.count()},
            {"remembers_password", connection.remembers_password},
            {"quiet_s", connection.quiet.count()},
            {"rtt_ms", connection.round_trip.count() == 0
                           ? Json()
                           : Json(static_cast<double>(connection.round_trip.count()) / 1000)},
            {"slots_used", connection.slots_used},
            {"slots", connection.slots ? Json(*connection.slots) : Json()},
            {"bytes_sent", connection.bytes_sent},
            {"bytes_received", connection.bytes_received},
            {"logins_saved", connection.logins_saved},
            {"channels", list_of(connection.channels, channel_json)}};
}

Json transfer_json(const proto::TransferStatus& transfer) {
    return {{"from", transfer.from},
            {"to", transfer.to},
            {"pid", transfer.pid},
            {"age_s", transfer.age.count()},
            {"bytes", transfer.bytes},
            {"from_name", transfer.from_name},
            {"to_name", transfer.to_name},
            {"path", transfer.path},
            {"direction", transfer.is_pull ? "pull" : "push"},
            {"way", transfer.way()},
            {"total_bytes", transfer.total_bytes == 0 ? Json() : Json(transfer.total_bytes)},
            {"bytes_per_s", transfer.bytes_per_second}};
}

Json event_json(const proto::Event& event) {
    return {{"destination", event.destination},
            {"pid", event.pid},
            {"age_s", event.age.count()},
            {"text", event.text}};
}

} // namespace

std::string render_json(const std::optional<proto::Status>& status, bool is_installed) {
    const proto::Status shown = status.value_or(proto::Status());
    const Json json{{"pid", status ? Json(shown.pid) : Json()},
                    {"exe", text_or_null(shown.exe)},
                    {"release", text_or_null(shown.release)},
                    {"age_s", status ? Json(shown.age.count()) : Json()},
                    {"is_installed", status ? Json(is_installed) : Json()},
                    {"audit_loss", text_or_null(shown.audit_loss)},
                    {"connections", list_of(shown.connections, connection_json)},
                    {"remembered", list_of(shown.remembered, remembered_json)},
                    {"transfers", list_of(shown.transfers, transfer_json)},
                    {"queued", list_of(shown.queued, event_json)},
                    {"prompts", list_of(shown.prompts, event_json)},
                    {"hand_overs", list_of(shown.fallbacks, event_json)},
                    {"failures", list_of(shown.failures, event_json)}};
    return json.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

} // namespace client
