#pragma once

#include "broker/async/clock.hpp"
#include "broker/libssh2/transport.hpp"

namespace broker {

/// When a connection's keys have been used enough. It does no I/O.
class RekeyPolicy {
public:
    /// RFC 4344 section 3: 2^32 blocks of 128 bits, and a gigabyte for a cipher with smaller ones. OpenSSH
    /// counts ChaCha20 among those.
    void set_ciphers(const proto::Strings& ciphers) {
        const bool all_aes =
            std::ranges::all_of(ciphers, [](const auto& name) { return name.starts_with("aes"); });
        tighten({.bytes = std::uint64_t{1} << (all_aes ? 36 : 30)});
    }

    /// A connection is shared, so the strictest of its callers decides, from then on.
    void tighten(const proto::RekeyLimit& limit) {
        max_bytes_ = limit.bytes == 0 ? max_bytes_ : std::min(max_bytes_, limit.bytes);
        if (limit.interval > 0s) {
            interval_ = std::min(interval_.value_or(limit.interval), limit.interval);
        }
    }

    bool is_due(const KeyUsage& usage, Time now) {
        if (std::exchange(exchanges_, usage.exchanges) != usage.exchanges) {
            keyed_ = now;
        }
        return usage.bytes >= max_bytes_ || usage.packets >= max_packets || now >= due_by();
    }

    [[nodiscard]] Time due_by() const { return interval_ ? keyed_ + *interval_ : never; }

private:
    /// Well before the sequence number wraps.
    static constexpr std::uint64_t max_packets = std::uint64_t{1} << 31;

    std::uint64_t max_bytes_ = UINT64_MAX;
    std::optional<std::chrono::seconds> interval_;
    std::uint64_t exchanges_ = 0;
    Time keyed_;
};

} // namespace broker
