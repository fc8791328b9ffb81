#include "broker/delegation/transport/helper_messages.hpp"

#include "proto/base/bytes.hpp"

#include <arpa/inet.h>
#include <array>
#include <netinet/in.h>

namespace broker {
namespace {

constexpr std::uint16_t first_unprivileged_port = 1024;

/// Nothing until that many bytes follow the header.
std::optional<std::string_view> payload_after(std::size_t header_bytes, std::string_view input) {
    if (input.size() < header_bytes) {
        return std::nullopt;
    }
    const std::size_t size = proto::Reader(input).u32();
    if (size > HelperMessage::max_payload_bytes) {
        proto::fail(proto::Cause::malformed, "a message of ", size, " bytes is over the limit of ",
                    HelperMessage::max_payload_bytes);
    }
    return input.size() - header_bytes < size ? std::nullopt
                                              : std::optional(input.substr(header_bytes, size));
}

/// Not loopback, link-local, multicast or the like, which would have a host call itself or its metadata
/// service.
bool leads_to_other_machine(const std::string& address) {
    if (!proto::is_made_of(address, ".:")) {
        return false;
    }
    std::array<std::uint8_t, sizeof(in6_addr)> bytes{};
    if (::inet_pton(AF_INET, address.c_str(), bytes.data()) == 1) {
        const bool is_link_local = bytes[0] == 169 && bytes[1] == 254;
        return bytes[0] != 0 && bytes[0] != 127 && bytes[0] < 224 && !is_link_local;
    }
    const bool is_ipv6 = ::inet_pton(AF_INET6, address.c_str(), bytes.data()) == 1;
    const bool is_global = (bytes[0] & 0xe0) == 0x20;
    const bool is_unique_local = (bytes[0] & 0xfe) == 0xfc;
    return is_ipv6 && (is_global || is_unique_local);
}

} // namespace

std::optional<HelperMessage> HelperMessage::peek(std::string_view input) {
    const auto payload = payload_after(header_bytes, input);
    if (!payload) {
        return std::nullopt;
    }
    const auto kind = static_cast<Kind>(input[header_bytes - 1]);
    if (kind < Kind::open || kind > Kind::broken) {
        proto::fail(proto::Cause::malformed, "a message of an unknown kind");
    }
    return HelperMessage{kind, *payload};
}

std::string HelperMessage::header(Kind kind, std::size_t payload_bytes) {
    return proto::Writer().u32(payload_bytes).u8(static_cast<std::uint8_t>(kind)).bytes();
}

std::optional<CopyPiece> CopyPiece::peek(std::string_view input) {
    const auto bytes = payload_after(header_bytes, input);
    return bytes ? std::optional(CopyPiece{proto::Reader(input.substr(4)).u32(), *bytes}) : std::nullopt;
}

std::string CopyPiece::header() const {
    return proto::Writer().u32(bytes.size()).u32(copy).bytes();
}

LinkOffer LinkOffer::parse(std::string_view text, const proto::Strings& known) {
    LinkOffer offer{proto::parse_port(proto::take_word(text, " ")).value_or(0)};
    if (offer.port < first_unprivileged_port) {
        proto::fail(proto::Cause::malformed, "an offer of a link without a usable port");
    }
    const auto add = [&](const std::string& host) {
        if (!host.empty() && proto::is_made_of(host, "._-:") && !proto::has(offer.hosts, host) &&
            offer.hosts.size() < max_hosts) {
            offer.hosts.push_back(host);
        }
    };
    std::ranges::for_each(known, add);
    for (const std::string& address : proto::split(text, " ")) {
        add(leads_to_other_machine(address) ? address : "");
    }
    return offer;
}

std::string LinkOffer::text() const {
    return proto::cat(port, ' ', proto::join(hosts, " "));
}

proto::Strings split_at_nuls(std::string_view text) {
    proto::Strings words(1);
    for (const char letter : text) {
        if (letter == '\0') {
            words.emplace_back();
        } else {
            words.back() += letter;
        }
    }
    return words;
}

} // namespace broker
