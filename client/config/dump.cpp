#include "client/config/dump.hpp"

#include "client/config/algorithms.hpp"
#include "client/config/forward_spec.hpp"
#include "client/config/security.hpp"

namespace client {
namespace {

using proto::cat;
using proto::Strings;
using Syntax = Keyword::Syntax;

std::string forward_text(const Destination& destination, std::string_view keyword, const std::string& text) {
    const auto spec = ForwardSpec::parse(forward_kind(keyword), text);
    const auto side = [&](const proto::Socket& socket, const std::optional<std::string>& host) {
        return !socket.path.empty() ? destination.tokens().text(socket.path)
               : host               ? cat('[', *host, "]:", socket.port)
                                    : cat(socket.port);
    };
    const std::string listen = side(spec.listen, spec.listen_host);
    return spec.connect ? cat(listen, ' ', side(*spec.connect, spec.connect->host))
                        : cat(listen, keyword == "RemoteForward" ? " [socks]:0" : "");
}

std::string single_text(const Destination& destination, const Keyword& keyword) {
    const Options& options = destination.options();
    std::string value = options.text(keyword.name);
    if (keyword.syntax == Syntax::algorithms) {
        return proto::join(assemble_algorithms(keyword.name, value), ",");
    }
    if (keyword.name == "RekeyLimit") {
        const proto::RekeyLimit limit = rekey_limit_of(options);
        return cat(limit.bytes, ' ', limit.interval.count());
    }
    if (keyword.name == "UpdateHostKeys" && !options.is_set(keyword.name)) {
        return trust_of(options, destination.tokens()).updates == proto::KeyUpdates::yes ? "true" : "false";
    }
    if (keyword.syntax == Syntax::choice) {
        return value == "yes"      ? "true"
               : value == "no"     ? "false"
               : value == "QUIET"  ? "SILENT"
               : value == "DEBUG1" ? "DEBUG"
                                   : value;
    }
    if (keyword.name == "ControlPersist" && value == "0") {
        return "yes";
    }
    if (keyword.name == "ControlPath" || keyword.name == "IdentityAgent" || keyword.name == "ForwardAgent") {
        return keyword.name == "ControlPath" && value == "none" ? "" : destination.tokens().path(value);
    }
    if (keyword.name == "UserKnownHostsFile") {
        Strings paths = options.all(keyword.name);
        std::ranges::transform(paths, paths.begin(),
                               [&](const auto& path) { return destination.tokens().path(path); });
        return proto::join(paths, " ");
    }
    if (keyword.name == "RemoteCommand") {
        return destination.tokens().command(options.unless_none(keyword.name));
    }
    return keyword.name == "HostKeyAlias"      ? proto::lower(value)
           : keyword.syntax == Syntax::command ? options.unless_none(keyword.name)
                                               : value;
}

Strings lines_for(const Destination& destination, const Keyword& keyword) {
    Strings values = destination.options().all(keyword.name);
    switch (keyword.syntax) {
    case Syntax::forward:
        std::ranges::transform(values, values.begin(), [&](const auto& text) {
            return forward_text(destination, keyword.name, text);
        });
        return destination.options().on("ClearAllForwardings") ? Strings() : values;
    case Syntax::list:
    case Syntax::send_env:
    case Syntax::set_env: return values;
    default: return {single_text(destination, keyword)};
    }
}

} // namespace

std::string dump(const Destination& destination) {
    std::string text = cat("host ", destination.name(), '\n');
    for (const Keyword& keyword : keywords()) {
        for (const auto& value : lines_for(destination, keyword)) {
            text += value.empty() ? "" : cat(proto::lower(keyword.name), ' ', value, '\n');
        }
    }
    return text;
}

} // namespace client
