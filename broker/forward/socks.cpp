#include "broker/forward/socks.hpp"

#include <arpa/inet.h>

namespace broker {
namespace {

using Progress = SocksOpening::Progress;

constexpr std::uint8_t connect_command = 1;
constexpr std::size_t max_opening_bytes = 1024;

std::string numeric(int family, std::string_view bytes) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return ::inet_ntop(family, bytes.data(), text.data(), text.size());
}

std::uint16_t read_port(proto::Reader& in) {
    const unsigned high = in.u8();
    return static_cast<std::uint16_t>(high << 8 | in.u8());
}

std::string read_terminated(proto::Reader& in) {
    std::string text(in.take(in.rest().find('\0')));
    in.u8();
    return text;
}

void expect_connect(proto::Reader& in) {
    if (in.u8() != connect_command) {
        proto::fail("SOCKS: only CONNECT is supported");
    }
}

proto::Socket read_version_4(proto::Reader& in) {
    expect_connect(in);
    const std::uint16_t port = read_port(in);
    const auto address = in.take(4);
    read_terminated(in);
    const bool named = address.starts_with(std::string_view("\0\0\0", 3)) && address[3] != 0;
    return {named ? read_terminated(in) : numeric(AF_INET, address), port};
}

proto::Socket read_version_5(proto::Reader& in) {
    expect_connect(in);
    in.u8();
    proto::Socket destination;
    switch (in.u8()) {
    case 1: destination.host = numeric(AF_INET, in.take(4)); break;
    case 3: destination.host = in.take(in.u8()); break;
    case 4: destination.host = numeric(AF_INET6, in.take(16)); break;
    default: proto::fail("SOCKS: unknown address type");
    }
    destination.port = read_port(in);
    return destination;
}

} // namespace

Progress SocksOpening::feed(std::string_view input) {
    proto::Reader in(input);
    Progress progress;
    try {
        const std::uint8_t version = in.u8();
        if (version == 4 && !greeted_) {
            progress.destination = read_version_4(in);
        } else if (version == 5 && greeted_) {
            progress.destination = read_version_5(in);
        } else if (version == 5 && proto::has(in.take(in.u8()), '\0')) {
            greeted_ = true;
            progress.reply = std::string("\5\0", 2);
        } else {
            proto::fail("not a SOCKS request without authentication");
        }
    } catch (const proto::Failure& failure) {
        if (failure.cause() == proto::Cause::malformed && input.size() < max_opening_bytes) {
            return {};
        }
        throw;
    }
    progress.consumed = input.size() - in.rest().size();
    return progress;
}

std::string SocksOpening::verdict(bool connected) const {
    if (greeted_) {
        return proto::Writer().u8(5).u8(connected ? 0 : 5).u8(0).u8(1).u32(0).u8(0).u8(0).bytes();
    }
    return proto::Writer().u8(0).u8(connected ? 90 : 91).u8(0).u8(0).u32(0).bytes();
}

} // namespace broker
