#include "client/config/forward_spec.hpp"

#include "client/config/values.hpp"

namespace client {
namespace {

using Kind = proto::Forward::Kind;

/// Splits at colons, but not at those in brackets or after a backslash.
proto::Strings fields_of(std::string_view text) {
    proto::Strings fields(1);
    bool bracketed = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '\\' && at + 1 < text.size()) {
            fields.back() += text[++at];
        } else if ((text[at] == '[' && fields.back().empty()) || (text[at] == ']' && bracketed)) {
            bracketed = !bracketed;
        } else if (text[at] == ':' && !bracketed) {
            fields.emplace_back();
        } else {
            fields.back() += text[at];
        }
    }
    return fields;
}

bool is_path(const std::string& field) {
    return proto::contains(field, "/");
}

} // namespace

Kind forward_kind(std::string_view keyword) {
    return keyword == "LocalForward"    ? Kind::local
           : keyword == "RemoteForward" ? Kind::remote
                                        : Kind::dynamic;
}

ForwardSpec ForwardSpec::parse(Kind kind, std::string_view text) {
    proto::Strings fields = fields_of(text);
    const auto pop = [&] {
        std::string last = std::move(fields.back());
        fields.pop_back();
        return last;
    };
    ForwardSpec spec;
    bool valid = true;
    if (fields.size() >= 2 && is_path(fields.back())) {
        spec.connect = {.path = pop()};
    } else if (fields.size() >= 3) {
        const std::uint16_t port = parse_service(pop()).value_or(0);
        spec.connect = {pop(), port};
        valid = port != 0;
    }
    if (is_path(fields.back())) {
        spec.listen.path = pop();
    } else {
        const auto port = parse_service(pop());
        spec.listen.port = port.value_or(0);
        spec.listen_host = fields.empty() ? std::nullopt : std::optional(pop());
        valid = valid && port && (*port != 0 || kind == Kind::remote);
    }
    if (!valid || !fields.empty() ||
        (kind != Kind::remote && spec.connect.has_value() != (kind == Kind::local))) {
        proto::fail("Bad ",
                    kind == Kind::local    ? "local"
                    : kind == Kind::remote ? "remote"
                                           : "dynamic",
                    " forwarding specification '", text, '\'');
    }
    return spec;
}

} // namespace client
