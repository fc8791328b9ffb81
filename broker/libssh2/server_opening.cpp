#include "broker/libssh2/server_opening.hpp"

#include "proto/base/bytes.hpp"

namespace broker {
namespace {

constexpr std::size_t max_opening_bytes = 64 << 10;
constexpr std::size_t max_shown_bytes = 1024;
constexpr std::uint8_t kexinit = 20;
constexpr std::size_t cookie_bytes = 16;

/// The lists of a KEXINIT, in order (RFC 4253 section 7.1).
enum OfferList : std::uint8_t {
    key_exchanges,
    host_keys,
    ciphers_out,
    ciphers_in,
    macs_out,
    macs_in,
    list_count
};

} // namespace

bool has_own_mac(std::string_view cipher) {
    return proto::contains(cipher, "-gcm@") || proto::contains(cipher, "poly1305");
}

void ServerOpening::add(std::string_view bytes) {
    bytes_ += bytes.substr(0, max_opening_bytes - bytes_.size());
}

std::string_view ServerOpening::greeting() const {
    const std::size_t start = bytes_.starts_with("SSH-") ? 0 : bytes_.find("\nSSH-");
    const std::size_t end = start == std::string::npos ? start : bytes_.find('\n', start + 1);
    return end == std::string::npos ? "" : proto::trim(std::string_view(bytes_).substr(start, end - start));
}

std::vector<proto::Strings> ServerOpening::offer() const {
    const std::size_t greeting_end = bytes_.find('\n', bytes_.find(greeting()));
    for (proto::Reader packets(std::string_view(bytes_).substr(greeting_end + 1));;) {
        proto::Reader packet(packets.string());
        packet.u8(); // the padding's length
        if (packet.u8() == kexinit) {
            packet.take(cookie_bytes);
            std::vector<proto::Strings> lists(list_count);
            std::ranges::generate(lists, [&] { return proto::split(packet.string(), ","); });
            return lists;
        }
    }
}

std::string ServerOpening::explain_mismatch(const proto::Algorithms& ours) const {
    const std::vector<proto::Strings> theirs = offer();
    const auto shared = [&](const proto::Strings& own, OfferList list) {
        const auto found = std::ranges::find_first_of(own, theirs[list]);
        return found == own.end() ? "" : *found;
    };
    const auto complaint = [&](std::string_view what, std::string_view keyword, OfferList list) {
        return proto::cat("no matching ", what, " found in ", keyword, ". Their offer: ",
                          proto::printable(proto::join(theirs[list], ",").substr(0, max_shown_bytes)));
    };
    if (shared(ours.key_exchanges, key_exchanges).empty()) {
        return complaint("key exchange method", "KexAlgorithms", key_exchanges);
    }
    if (shared(ours.host_keys, host_keys).empty()) {
        return complaint("host key type", "HostKeyAlgorithms", host_keys);
    }
    for (const auto& [ciphers, macs] : {std::pair(ciphers_out, macs_out), std::pair(ciphers_in, macs_in)}) {
        const std::string cipher = shared(ours.ciphers, ciphers);
        if (cipher.empty()) {
            return complaint("cipher", "Ciphers", ciphers);
        }
        if (!has_own_mac(cipher) && shared(ours.macs, macs).empty()) {
            return complaint("MAC", "MACs", macs);
        }
    }
    return "no matching compression method found";
}

} // namespace broker
