#pragma once

#include "broker/async/clock.hpp"

#include <algorithm>
#include <utility>

namespace broker {

/// What the channels of one connection share when their windows grow.
struct WindowBudget {
    std::size_t spare_bytes = 64 << 20;
    Duration best_round_trip{0};
};

/// How much a channel lets the server send. It doubles whenever a whole window was consumed in under two
/// round trips, since then the window, not the network or the reader, set the pace.
class ReceiveWindow {
public:
    static constexpr std::size_t initial_bytes = 2 << 20;
    static constexpr std::size_t max_bytes = 32 << 20;

    explicit ReceiveWindow(WindowBudget& budget) : budget_(&budget) {}

    [[nodiscard]] std::size_t size() const { return size_; }

    /// False if the server is far past what it was granted. Some miscount a little, so like OpenSSH we take
    /// a tenth more.
    [[nodiscard]] bool received(std::size_t bytes) {
        const bool allowed = received_ + bytes <= granted_ + size_ / 10;
        received_ += allowed ? bytes : 0;
        return allowed;
    }

    /// How much more to grant now. Small amounts are saved up.
    std::size_t consumed(std::size_t bytes, Time now) {
        lap_start_ = lap_bytes_ == 0 ? now : lap_start_;
        lap_bytes_ += bytes;
        owed_ += bytes;
        if (lap_bytes_ >= size_) {
            grow(now - lap_start_);
            lap_bytes_ = 0;
        }
        const std::size_t grant = owed_ >= size_ / 8 ? std::exchange(owed_, 0) : 0;
        granted_ += grant;
        return grant;
    }

    /// Gives back what was taken from the budget. Nothing may be consumed afterwards.
    void close() { budget_->spare_bytes += std::exchange(size_, initial_bytes) - initial_bytes; }

private:
    void grow(Duration lap) {
        // Under a few milliseconds a round trip is mostly scheduling, and the first window covers any link.
        if (budget_->best_round_trip > 2ms && lap < 2 * budget_->best_round_trip) {
            const std::size_t more = std::min({size_, max_bytes - size_, budget_->spare_bytes});
            budget_->spare_bytes -= more;
            size_ += more;
            owed_ += more;
        }
    }

    WindowBudget* budget_;
    std::size_t size_ = initial_bytes;
    std::uint64_t granted_ = initial_bytes;
    std::uint64_t received_ = 0;
    std::size_t owed_ = 0;
    std::size_t lap_bytes_ = 0;
    Time lap_start_;
};

} // namespace broker
