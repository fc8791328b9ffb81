#include "client/config/dump.hpp"

#include "client/config/algorithms.hpp"
#include "client/config/canonical.hpp"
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

std::string jump_text(const std::string& chain) {
    const std::size_t last = chain.rfind(',') + 1;
    const std::string written = chain.substr(last);
    if (written.find_first_of("'\" ") != std::string::npos) {
        return chain;
    }
    const proto::Address hop =
        parse_destination(written.starts_with("ssh://") ? written : "ssh://" + written);
    return cat(chain.substr(0, last), hop.user, hop.user.empty() ? "" : "@",
               is_numeric_address(hop.host) ? cat('[', hop.host, ']') : hop.host,
               hop.port == 0 ? "" : cat(':', hop.port));
}

std::string agent_addition_text(const proto::AgentAddition& terms) {
    constexpr std::array<std::string_view, 4> modes{"false", "true", "ask", "confirm"};
    const std::string_view mode = modes.at(static_cast<std::size_t>(terms.mode));
    return terms.lifetime.count() == 0 ? cat(mode)
                                       : cat(mode == "confirm" ? "confirm " : "", terms.lifetime.count());
}

/// For the keywords that have no value of their own to show, or not the one that was written.
std::optional<std::string> derived_text(const Destination& destination, std::string_view name) {
    const Options& options = destination.options();
    const std::string value = options.text(name);
    if (name == "RekeyLimit") {
        const proto::RekeyLimit limit = rekey_limit_of(options);
        return cat(limit.bytes, ' ', limit.interval.count());
    }
    if (name == "AddKeysToAgent") {
        return agent_addition_text(authentication_of(options).agent_addition);
    }
    if (name == "UpdateHostKeys" && !options.is_set(name)) {
        return trust_of(options, destination.tokens()).updates == proto::KeyUpdates::yes ? "true" : "false";
    }
    if (name == "Tunnel" && value == "yes") {
        return "point-to-point";
    }
    if (name == "ControlPersist" && value == "0") {
        return "yes";
    }
    if (name == "ProxyJump" && !options.unless_none(name).empty()) {
        return jump_text(value);
    }
    if ((name == "IPQoS" && !proto::has(value, ' ')) || (name == "TunnelDevice" && !proto::has(value, ':'))) {
        return name == "IPQoS" ? cat(value, ' ', value) : value + ":any";
    }
    if (name == "CanonicalDomains" || name == "CanonicalizePermittedCNAMEs") {
        return value == "*" ? "*:*" : proto::lower(value);
    }
    return name == "EscapeChar" && value.size() == 2 ? std::optional('\\' + value) : std::nullopt;
}

/// For the keywords that take tokens.
std::optional<std::string> expanded_text(const Destination& destination, std::string_view name) {
    const Options& options = destination.options();
    const Tokens tokens = destination.tokens();
    if (name == "UserKnownHostsFile" || name == "RevokedHostKeys" || name == "IdentityAgent") {
        Strings paths = options.all(name);
        std::ranges::transform(paths, paths.begin(), [&](const auto& path) { return tokens.path(path); });
        return proto::join(paths, " ");
    }
    if (name == "ControlPath" || (name == "ForwardAgent" && !options.forwarded_socket().empty())) {
        return tokens.path(name == "ControlPath" ? options.unless_none(name) : options.forwarded_socket());
    }
    if (name == "VersionAddendum") {
        return tokens.text_or_literal(options.unless_none(name));
    }
    return name == "RemoteCommand" ? std::optional(tokens.command(options.unless_none(name))) : std::nullopt;
}

std::string single_text(const Destination& destination, const Keyword& keyword) {
    if (const auto text = derived_text(destination, keyword.name)) {
        return *text;
    }
    if (const auto text = expanded_text(destination, keyword.name)) {
        return *text;
    }
    const Options& options = destination.options();
    const std::string value = options.text(keyword.name);
    if (keyword.syntax == Syntax::algorithms) {
        return proto::join(assemble_algorithms(keyword.name, value), ",");
    }
    const std::map<std::string, std::string> spellings{
        {"yes", "true"}, {"no", "false"}, {"SILENT", "QUIET"}, {"DEBUG1", "DEBUG"}};
    if (keyword.syntax == Syntax::choice && spellings.contains(value)) {
        return spellings.at(value);
    }
    const bool hides_none = keyword.syntax == Syntax::command || keyword.name.ends_with("Provider");
    return hides_none ? options.unless_none(keyword.name) : value;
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
    case Syntax::send_env: return values;
    case Syntax::set_env: return destination.assigned_variables();
    default: return {single_text(destination, keyword)};
    }
}

} // namespace

std::string dump(const Destination& destination) {
    std::string text = cat("host ", destination.name(), '\n');
    for (const Keyword& keyword : keywords()) {
        // OpenSSH prints this one with a capital.
        const std::string name = keyword.name == "CanonicalizePermittedCNAMEs" ? "canonicalizePermittedcnames"
                                                                               : proto::lower(keyword.name);
        for (const auto& value : lines_for(destination, keyword)) {
            text += value.empty() ? "" : cat(name, ' ', value, '\n');
        }
    }
    return text;
}

} // namespace client
