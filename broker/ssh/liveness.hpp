#pragma once

#include "broker/async/clock.hpp"
#include "proto/target.hpp"

namespace broker {

/// Decides when to probe a server and when to give it up. Any byte from it counts as an answer.
/// It keeps no policy of its own, so every caller on a connection can apply theirs.
class Liveness {
public:
    enum class Action : std::uint8_t { wait, probe, start_over, give_up };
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

    /// Forgets the unanswered probes, as the time since then was spent asleep.
    void start_over() { first_probe_ = never; }

    [[nodiscard]] bool has_probe_older_than(Duration age, Time now) const {
        return first_probe_ <= now - age;
    }

    /// Notes how much has been sent in all, and how much of that is still queued on our side. A probe waits
    /// behind the queue, so a queue that moves is as good as an answer. One that is empty says nothing: the
    /// kernel of a frozen server acknowledges our probes too.
    void sending(std::uint64_t total_bytes, std::size_t queued_bytes, Time now) {
        const bool backlogged = queued_bytes > more_than_probes_bytes;
        const std::uint64_t delivered = total_bytes - std::min<std::uint64_t>(total_bytes, queued_bytes);
        if (backlogged && was_backlogged_ && delivered > delivered_bytes_) {
            last_progress_ = now;
            first_probe_ = never;
        }
        was_backlogged_ = backlogged;
        delivered_bytes_ = delivered;
    }

    [[nodiscard]] Time last_heard() const { return heard_; }

    /// The clock runs from the first unanswered probe, so a long sleep alone kills nothing. A probe that a
    /// more eager caller sent does not start it early.
    [[nodiscard]] Advice advise(const proto::Keepalive& policy, Time now) const {
        if (policy.interval == 0s) {
            return {Action::wait, never};
        }
        const std::chrono::seconds timeout(std::min<std::int64_t>(
            policy.interval.count() * std::clamp(policy.count_max, 1U, 1U << 20), INT32_MAX));
        const Time last_sign = std::max(heard_, last_progress_);
        const Time end =
            first_probe_ == never ? never : std::max(first_probe_, last_sign + policy.interval) + timeout;
        const Time due = std::max(last_sign, last_probe_) + policy.interval;
        if (now >= end && now >= due + longer_than_any_delay) {
            return {Action::start_over, now + policy.interval};
        }
        if (now >= end) {
            return {Action::give_up, never};
        }
        return now >= due ? Advice{Action::probe, std::min(end, now + policy.interval)}
                          : Advice{Action::wait, std::min(end, due)};
    }

private:
    static constexpr Duration longer_than_any_delay = 2min;
    static constexpr std::size_t more_than_probes_bytes = 2048;

    Time heard_;
    Time last_progress_;
    std::uint64_t delivered_bytes_ = 0;
    bool was_backlogged_ = false;
    Time first_probe_ = never;
    Time last_probe_;
};

/// Decides when to put a probe among bulk data. A server says nothing until it has taken about 100 kB, which
/// on a slow link is longer than a keepalive waits, and a proxy's buffers hide the progress from us.
/// Answers to probes on the way show it. A fast link needs few.
class UploadProbes {
public:
    /// Whether a probe should follow these bytes.
    bool after(std::size_t bytes, Time now) {
        if (now >= second_began_ + 1s) {
            second_began_ = now;
            this_second_bytes_ = 0;
        }
        this_second_bytes_ += bytes;
        unprobed_bytes_ += bytes;
        const bool due = unprobed_bytes_ >= spacing_bytes && this_second_bytes_ <= fast_bytes_per_second;
        unprobed_bytes_ = due ? 0 : unprobed_bytes_;
        return due;
    }

private:
    static constexpr std::size_t spacing_bytes = 16 << 10;
    /// Twice sshd's window, so the server must have taken much of it.
    static constexpr std::size_t fast_bytes_per_second = 4 << 20;

    Time second_began_;
    std::size_t this_second_bytes_ = 0;
    std::size_t unprobed_bytes_ = 0;
};

} // namespace broker
