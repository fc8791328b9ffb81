#include "client/config/values.hpp"

#include <netdb.h>

namespace client {

std::optional<std::uint16_t> parse_service(const std::string& text) {
    if (const auto port = proto::parse_port(text)) {
        return port;
    }
    const servent* service = ::getservbyname(text.c_str(), "tcp");
    return service != nullptr ? std::optional(ntohs(static_cast<std::uint16_t>(service->s_port)))
                              : std::nullopt;
}

proto::Socket parse_permitted_place(const std::string& text) {
    const auto colon = text.rfind(':');
    const std::string host = text.substr(0, colon);
    const std::string service = text.substr(colon + 1);
    const std::uint16_t port = parse_service(service).value_or(0);
    if (colon == std::string::npos || host.empty() || (port == 0 && service != "*")) {
        proto::fail("PermitRemoteOpen takes host:port, any or none, not ", text);
    }
    return {host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host, port};
}

std::string expand_variables(std::string_view text) {
    std::string out;
    for (auto start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
        const auto end = text.find('}', start);
        const std::string name(text.substr(start + 2, end - start - 2));
        const char* value = end == std::string_view::npos ? nullptr : std::getenv(name.c_str());
        if (value == nullptr) {
            proto::fail("the variable ${", name, "} is not set");
        }
        out.append(text.substr(0, start)).append(value);
        text.remove_prefix(end + 1);
    }
    return out.append(text);
}

} // namespace client
