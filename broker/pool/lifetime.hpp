#pragma once

#include "broker/async/clock.hpp"

#include <algorithm>
#include <optional>

namespace broker {

struct ExpiryDecision {
    enum class Action : std::uint8_t { keep, retire, close };
    Action action;
    Time review = never; ///< when time alone will change it
};

/// The age of one connection. A retired one takes no new callers, and closes when its last one leaves.
class Lifetime {
public:
    explicit Lifetime(Time now) : opened_(now), last_used_(now) {}

    void use(Time now) { last_used_ = now; }
    /// For good.
    void retire() { retired_ = true; }

    [[nodiscard]] Time opened() const { return opened_; }
    [[nodiscard]] Time last_used() const { return last_used_; }
    [[nodiscard]] bool retired() const { return retired_; }

    [[nodiscard]] ExpiryDecision decide(bool busy, Duration idle_timeout, std::optional<Duration> max_age,
                                        Time now) const {
        using Action = ExpiryDecision::Action;
        const Time too_old = max_age ? opened_ + *max_age : never;
        const Time too_idle = busy ? never : last_used_ + idle_timeout;
        if (!retired_ && now >= too_old) {
            return {Action::retire};
        }
        if (!busy && (retired_ || now >= too_idle)) {
            return {Action::close};
        }
        return {Action::keep, retired_ ? never : std::min(too_old, too_idle)};
    }

private:
    Time opened_;
    Time last_used_;
    bool retired_ = false;
};

} // namespace broker
