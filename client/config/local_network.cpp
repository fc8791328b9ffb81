#include "client/config/local_network.hpp"

#include "proto/base/failure.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

namespace client {
namespace {

/// An address as a row of `0` and `1`. Empty if it is none.
std::string bits_of(const std::string& address) {
    const bool is_ipv6 = proto::has(address, ':');
    std::array<unsigned char, 16> bytes{};
    std::string bits;
    if (::inet_pton(is_ipv6 ? AF_INET6 : AF_INET, address.c_str(), bytes.data()) == 1) {
        for (std::size_t bit = 0; bit < (is_ipv6 ? 128 : 32); ++bit) {
            bits += (bytes.at(bit / 8) & 0x80 >> bit % 8) != 0 ? '1' : '0';
        }
    }
    return bits;
}

} // namespace

proto::Strings local_addresses() {
    ifaddrs* first = nullptr;
    if (::getifaddrs(&first) != 0) {
        proto::fail_errno("cannot list this machine's addresses");
    }
    proto::Strings addresses;
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        const socklen_t size = family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
        std::array<char, NI_MAXHOST> text{};
        if ((family == AF_INET || family == AF_INET6) && (entry->ifa_flags & IFF_UP) != 0 &&
            ::getnameinfo(entry->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
            const std::string_view address = text.data();
            addresses.emplace_back(address.substr(0, address.find('%')));
        }
    }
    ::freeifaddrs(first);
    return addresses;
}

bool is_in_networks(const proto::Strings& addresses, const std::string& networks) {
    bool found = false;
    for (const std::string& network : proto::split(networks, ",")) {
        const auto slash = network.find('/');
        const std::string bits = bits_of(network.substr(0, slash));
        const std::size_t length = slash == std::string::npos
                                       ? bits.size()
                                       : proto::parse_number(network.substr(slash + 1)).value_or(SIZE_MAX);
        if (bits.empty() || length > bits.size() || bits.find('1', length) != std::string::npos) {
            proto::fail(network, " is not a network such as 192.0.2.0/24");
        }
        found = found || std::ranges::any_of(addresses, [&](const std::string& address) {
                    const std::string own = bits_of(address);
                    return own.size() == bits.size() && own.starts_with(bits.substr(0, length));
                });
    }
    return found;
}

} // namespace client
