#pragma once

#include "broker/async/clock.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

namespace broker {

/// How long a route's login lasts. That spans all its connections, from the first until it holds nothing.
struct LoginTerm {
    std::optional<std::chrono::seconds> hold; ///< replaces the idle timeout
    Time last_used;
    Time began = never;
    Time deadline = never; ///< from `broker login --expires`

    /// Brings the end forward. Nothing puts it off.
    void expire_by(Time time) { deadline = std::min(deadline, time); }

    [[nodiscard]] Time expiry(std::optional<std::chrono::seconds> expire_after) const {
        return expire_after && began != never ? std::min(deadline, began + *expire_after) : deadline;
    }
    static auto fields(auto& self) { return std::tie(self.hold, self.last_used, self.began, self.deadline); }
};

} // namespace broker
