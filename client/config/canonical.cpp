#include "client/config/canonical.hpp"

#include "proto/base/failure.hpp"
#include "proto/base/pattern.hpp"

#include <netdb.h>

namespace client {
namespace {

/// The resolver's canonical name for a host, if it knows the host at all.
std::optional<std::string> look_up(const std::string& host, int flags) {
    const addrinfo hints{.ai_flags = flags | AI_CANONNAME, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) {
        return std::nullopt;
    }
    std::string name = proto::lower(found->ai_canonname != nullptr ? found->ai_canonname : host);
    ::freeaddrinfo(found);
    return name;
}

std::string follow_cname(const std::string& host, const std::string& cname, const Options& options) {
    for (const auto& rule : options.all("CanonicalizePermittedCNAMEs")) {
        const auto sides = proto::split(rule == "*" ? "*:*" : proto::lower(rule), ":");
        if (sides.size() == 2 && proto::matches_list(proto::split(sides[0], ","), host) &&
            proto::matches_list(proto::split(sides[1], ","), cname)) {
            return cname;
        }
    }
    return host;
}

} // namespace

bool is_numeric_address(const std::string& host) {
    return proto::contains(host, ":") || proto::contains(host, "%") ||
           host.find_first_not_of("0123456789.") == std::string::npos;
}

std::string usual_spelling(const std::string& address, const Options& options) {
    const std::string name = options.text("AddressFamily");
    const int family = name == "inet" ? AF_INET : name == "inet6" ? AF_INET6 : AF_UNSPEC;
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(address.c_str(), nullptr, &hints, &found) != 0) {
        return address;
    }
    std::array<char, NI_MAXHOST> text{};
    const int error = ::getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
                                    NI_NUMERICHOST);
    ::freeaddrinfo(found);
    return error != 0 || proto::lower(address) == text.data() ? address : text.data();
}

std::string canonical_name(const std::string& host, const Options& options) {
    const bool proxied =
        !options.unless_none("ProxyCommand").empty() || !options.unless_none("ProxyJump").empty();
    const std::string mode = options.text("CanonicalizeHostname");
    if (mode == "no" || (proxied && mode != "always") || is_numeric_address(host)) {
        return host;
    }
    proto::Strings candidates;
    const bool qualified = host.ends_with('.');
    const bool short_enough = std::ranges::count(host, '.') <= options.number("CanonicalizeMaxDots");
    if (qualified) {
        candidates.push_back(host.substr(0, host.size() - 1));
    } else if (short_enough) {
        for (const auto& domain : proto::split(proto::lower(options.unless_none("CanonicalDomains")), " ")) {
            candidates.push_back(proto::cat(host, '.', domain.substr(0, domain.find_last_not_of('.') + 1)));
        }
    }
    for (const auto& candidate : candidates) {
        if (const auto cname = look_up(candidate + '.', 0)) {
            return follow_cname(candidate, *cname, options);
        }
    }
    if ((qualified || short_enough) && !options.on("CanonicalizeFallbackLocal")) {
        proto::fail("Could not resolve host \"", host, "\" in any of CanonicalDomains");
    }
    return options.unless_none("CanonicalizePermittedCNAMEs").empty()
               ? host
               : follow_cname(host, look_up(host, 0).value_or(host), options);
}

} // namespace client
