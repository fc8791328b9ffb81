#include "broker/async/network.hpp"

#include "broker/async/blocking.hpp"
#include "broker/async/stream.hpp"
#include "proto/base/locations.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace broker {
namespace {

using proto::Cause;
using proto::Fd;
using Addresses = std::shared_ptr<addrinfo>;

int address_family(proto::Family family) {
    switch (family) {
    case proto::Family::ipv4: return AF_INET;
    case proto::Family::ipv6: return AF_INET6;
    default: return AF_UNSPEC;
    }
}

void set_option(const Fd& socket, int level, int name, int value) {
    ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

[[noreturn]] void fail_lookup(const std::string& host, std::string_view reason) {
    throw proto::Failure(Cause::unreachable, proto::cat("Could not resolve hostname ", host, ": ", reason),
                         {proto::Hint::Kind::check_name});
}

Task<Addresses> resolve(std::string host, std::uint16_t port, int family, Duration timeout) {
    const auto look_up = [host, port, family](int flags, Addresses& found) {
        const addrinfo hints{.ai_flags = flags | AI_PASSIVE, .ai_family = family, .ai_socktype = SOCK_STREAM};
        addrinfo* list = nullptr;
        const int error =
            ::getaddrinfo(host.empty() ? nullptr : host.c_str(), proto::cat(port).c_str(), &hints, &list);
        found = error == 0 ? Addresses(list, ::freeaddrinfo) : nullptr;
        return error;
    };
    if (Addresses numeric; look_up(AI_NUMERICHOST, numeric) == 0) {
        co_return numeric;
    }
    const std::function<Addresses()> by_name = [look_up, host] {
        Addresses found;
        if (const int error = look_up(0, found); error != 0) {
            fail_lookup(host, ::gai_strerror(error));
        }
        return found;
    };
    const auto found = co_await run_blocking(by_name, Clock::now() + timeout);
    if (!found) {
        fail_lookup(host, "the lookup timed out");
    }
    co_return *found;
}

Fd open_socket(const addrinfo& address) {
    Fd socket = proto::os::stream_socket(address.ai_family, proto::os::Blocking::no);
    if (socket) {
        set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    }
    return socket;
}

bool bind_to(const Fd& socket, int family, const addrinfo* sources) {
    while (sources != nullptr && sources->ai_family != family) {
        sources = sources->ai_next;
    }
    errno = EADDRNOTAVAIL;
    return sources != nullptr && ::bind(socket.get(), sources->ai_addr, sources->ai_addrlen) == 0;
}

/// Gives an errno, or 0.
Task<int> connect_socket(const Fd& socket, const addrinfo& address, Duration timeout) {
    // Bulk data waits in our own fair queue, not ahead of everyone's keystrokes in the kernel's.
    set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 256 << 10);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    if (::connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) {
        co_return errno;
    }
    int error = ETIMEDOUT;
    if (co_await await_ready(socket.get(), Readiness::writable, Clock::now() + timeout)) {
        socklen_t size = sizeof error;
        ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    }
    co_return error;
}

} // namespace

Task<Fd> connect_to(proto::Socket destination, DialOptions options) {
    if (!destination.path.empty()) {
        Fd socket = proto::os::connect_unix(destination.path, proto::os::Blocking::no);
        if (!socket) {
            proto::fail(Cause::unreachable, "connect to ", destination.path, ": ", proto::error_text());
        }
        co_return socket;
    }
    const int family = address_family(options.family);
    const Addresses addresses = co_await resolve(destination.host, destination.port, family, options.timeout);
    Addresses sources;
    if (!options.bind_address.empty()) {
        sources = co_await resolve(options.bind_address, 0, family, options.timeout);
    }
    int error = 0;
    for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
        Fd socket = open_socket(*address);
        if (!socket || (sources && !bind_to(socket, address->ai_family, sources.get()))) {
            error = errno;
            continue;
        }
        error = co_await connect_socket(socket, *address, options.timeout);
        if (error == 0) {
            co_return socket;
        }
    }
    proto::fail(Cause::unreachable, "connect to host ", destination.text(), sources ? " from " : "",
                options.bind_address, ": ", proto::error_text(error));
}

Task<std::vector<Fd>> listen_tcp(proto::Socket place) {
    const Addresses addresses = co_await resolve(place.host, place.port, AF_UNSPEC, 30s);
    std::vector<Fd> listeners;
    int error = 0;
    for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
        Fd socket = open_socket(*address);
        set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 1);
        if (::bind(socket.get(), address->ai_addr, address->ai_addrlen) == 0 &&
            ::listen(socket.get(), SOMAXCONN) == 0) {
            listeners.push_back(std::move(socket));
        } else if (error != EADDRINUSE) {
            error = errno;
        }
    }
    if (listeners.empty() || error == EADDRINUSE) {
        proto::fail("cannot listen to port ", place.port, ": ", proto::error_text(error));
    }
    co_return listeners;
}

Task<Fd> accept_from(int listener) {
    while (true) {
        if (Fd socket = proto::os::accept(listener)) {
            co_return socket;
        }
        if (errno == EAGAIN) {
            co_await await_ready(listener, Readiness::readable);
        } else {
            co_await sleep_for(50ms); // nothing announces that a descriptor is free again
        }
    }
}

proto::Socket peer_of(int socket) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    if (::getpeername(socket, address, &size) != 0 || address->sa_family == AF_UNIX ||
        ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                      NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        return {};
    }
    return {host.data(), proto::parse_port(port.data()).value_or(0)};
}

} // namespace broker
