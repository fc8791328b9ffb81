#pragma once

#include "broker/async/clock.hpp"

#include <utility>

namespace broker {

/// Whether one direction of a connection would gain from compression. zlib manages about 25 MB/s, so it does
/// only on a link slower than that. It does no I/O.
///
/// It starts without, since only then does the traffic show the link's speed.
class CompressionPolicy {
public:
    [[nodiscard]] bool wants_compression() const { return wants_compression_; }

    /// For each large message: the totals so far, of the messages' bytes and of those that have crossed the
    /// wire, and whether they are being compressed.
    void observe(std::uint64_t message_bytes, std::uint64_t wire_bytes, bool is_compressed, Time now) {
        const Mark here{message_bytes, wire_bytes, now};
        if (is_compressed != std::exchange(was_compressed_, is_compressed) ||
            is_compressed != wants_compression_) {
            mark_ = switched_ = here;
        } else if (is_compressed) {
            judge_gain(here);
        } else {
            judge_speed(here);
        }
    }

private:
    struct Mark {
        std::uint64_t message_bytes = 0;
        std::uint64_t wire_bytes = 0;
        Time time;
    };

    /// In bytes a second on the wire.
    [[nodiscard]] double rate_since_mark(const Mark& here) const {
        const std::chrono::duration<double> time = std::max<Duration>(here.time - mark_.time, 1us);
        return static_cast<double>(here.wire_bytes - mark_.wire_bytes) / time.count();
    }

    /// A pause of the server's or ours slows one slice. A slow link slows them all.
    void judge_speed(const Mark& here) {
        if (here.wire_bytes < mark_.wire_bytes + slice_bytes) {
            return;
        }
        const std::uint64_t bytes = here.wire_bytes - mark_.wire_bytes;
        const bool is_slow = rate_since_mark(here) < slow_bytes_per_second;
        slow_slices_ = is_slow ? slow_slices_ + 1 : 0;
        fast_bytes_ = is_slow ? 0 : fast_bytes_ + bytes;
        if (fast_bytes_ > proof_of_speed_bytes) {
            next_try_bytes_ = here.message_bytes + long_pause_bytes;
        }
        wants_compression_ = slow_slices_ >= decisive_slices && here.message_bytes >= next_try_bytes_;
        mark_ = here;
    }

    void judge_gain(const Mark& here) {
        const std::uint64_t bytes = here.message_bytes - mark_.message_bytes;
        if (bytes < sample_bytes) {
            return;
        }
        const bool shrinks = here.wire_bytes < mark_.wire_bytes + bytes / 10 * 9;
        // Now and then the link is measured again, as it may only have seemed slow.
        const bool is_overdue = here.message_bytes - switched_.message_bytes >= stint_bytes_;
        // Data that does not shrink costs nothing while zlib keeps ahead of the link, and more may follow
        // that does.
        const bool holds_back = !shrinks && rate_since_mark(here) > zlib_bound_bytes_per_second;
        if (holds_back || is_overdue) {
            wants_compression_ = false;
            slow_slices_ = 0;
            next_try_bytes_ = here.message_bytes + (holds_back ? short_pause_bytes : 0);
            stint_bytes_ *= is_overdue ? 4 : 1;
        }
        mark_ = here;
    }

    static constexpr double slow_bytes_per_second = 16e6;
    static constexpr double zlib_bound_bytes_per_second = 14e6;
    static constexpr std::uint64_t slice_bytes = 64 << 10;
    static constexpr int decisive_slices = 4;
    /// More than the buffers on the way to a slow link can swallow at once.
    static constexpr std::uint64_t proof_of_speed_bytes = 4 << 20;
    static constexpr std::uint64_t sample_bytes = 2 << 20;
    static constexpr std::uint64_t short_pause_bytes = 16 << 20;
    static constexpr std::uint64_t long_pause_bytes = 32 << 20;

    bool wants_compression_ = false;
    bool was_compressed_ = false;
    Mark mark_;
    Mark switched_;
    int slow_slices_ = 0;
    std::uint64_t fast_bytes_ = 0;
    std::uint64_t next_try_bytes_ = 0;
    std::uint64_t stint_bytes_ = 64 << 20;
};

} // namespace broker
