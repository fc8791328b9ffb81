#include "client/config/forwards.hpp"

#include "client/config/forward_spec.hpp"
#include "client/config/values.hpp"

#include <charconv>
#include <filesystem>

namespace client {
namespace {

using Kind = proto::Forward::Kind;

proto::Forward forward_of(const Destination& destination, Kind kind, const std::string& text) {
    const auto spec = ForwardSpec::parse(kind, text);
    const bool is_remote = kind == Kind::remote;
    proto::Forward forward{is_remote && !spec.connect ? Kind::remote_dynamic : kind, spec.listen,
                           spec.connect.value_or(proto::Socket())};
    const bool is_gateway = !is_remote && destination.options().on("GatewayPorts");
    const std::string host = spec.listen_host.value_or(is_gateway ? "" : "localhost");
    forward.listen.host = host == "*" || !forward.listen.path.empty() ? "" : host;
    forward.listen.path = destination.tokens().text(forward.listen.path);
    forward.connect.path = destination.tokens().text(forward.connect.path);
    if (std::string& local_path = (is_remote ? forward.connect : forward.listen).path; !local_path.empty()) {
        local_path = std::filesystem::absolute(local_path);
    }
    return forward;
}

std::vector<proto::Socket> permitted_places(const Options& options) {
    std::vector<proto::Socket> places;
    for (const std::string& word : options.all("PermitRemoteOpen")) {
        if (proto::lower(word) != "none") {
            places.push_back(parse_permitted_place(proto::lower(word) == "any" ? "*:*" : word));
        }
    }
    return places;
}

} // namespace

proto::Forwards forwards_of(const Destination& destination) {
    const Options& options = destination.options();
    proto::Forwards forwards{.must_succeed = options.on("ExitOnForwardFailure"),
                             .replace_sockets = options.on("StreamLocalBindUnlink"),
                             .permitted = permitted_places(options)};
    const std::string mask = options.text("StreamLocalBindMask");
    std::from_chars(mask.data(), mask.data() + mask.size(), forwards.socket_umask, 8);
    for (const std::string_view keyword : {"LocalForward", "DynamicForward", "RemoteForward"}) {
        for (const auto& text : options.on("ClearAllForwardings") ? proto::Strings() : options.all(keyword)) {
            if (const auto forward = forward_of(destination, forward_kind(keyword), text);
                !proto::has(forwards.list, forward)) {
                forwards.list.push_back(forward);
            }
        }
    }
    return forwards;
}

} // namespace client
