#pragma once

#include "broker/async/clock.hpp"
#include "proto/target.hpp"

namespace broker {

/// Decides when to probe a server and when to give it up. Any byte from it counts as an answer.
/// It keeps no policy of its own, so every caller on a connection can apply theirs.
class Liveness {
public:
    enum class Action : std::uint8_t { wait, probe, give_up };
    struct Advice {
        Action action;
        Time next;
    };

    explicit Liveness(Time now) : heard_(now) {}

    void heard(Time now) {
        heard_ = now;
        first_probe_ = never;
    }

    void probed(Time now) {
        first_probe_ = std::min(first_probe_, now);
        last_probe_ = now;
    }

    [[nodiscard]] Time last_heard() const { return heard_; }

    /// The clock runs from the first unanswered probe, so a long sleep alone kills nothing.
    [[nodiscard]] Advice advise(const proto::Keepalive& policy, Time now) const {
        if (policy.interval == 0s) {
            return {Action::wait, never};
        }
        const std::int64_t patience = std::min<std::int64_t>(
            policy.interval.count() * std::clamp(policy.count_max, 1U, 1U << 20), INT32_MAX);
        const Time end = first_probe_ == never ? never : first_probe_ + std::chrono::seconds(patience);
        const Time due = std::max(heard_, last_probe_) + policy.interval;
        if (now >= end) {
            return {Action::give_up, never};
        }
        return now >= due ? Advice{Action::probe, std::min(end, now + policy.interval)}
                          : Advice{Action::wait, std::min(end, due)};
    }

private:
    Time heard_;
    Time first_probe_ = never;
    Time last_probe_;
};

} // namespace broker
