#pragma once

#include "proto/base/os.hpp"

#include <chrono>

namespace broker {

using namespace std::chrono_literals;

/// Monotonic, but unlike steady_clock it counts a laptop's sleep, after which connections are suspect and
/// secrets are due to expire.
struct Clock {
    using duration = std::chrono::nanoseconds;
    using time_point = std::chrono::time_point<Clock, duration>;

    static time_point now() { return time_point(proto::os::time_since_boot()); }
};

using Time = Clock::time_point;
using Duration = Clock::duration;

constexpr Time never = Time::max();

inline std::chrono::seconds age_of(Time time) {
    return std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - time);
}

} // namespace broker
