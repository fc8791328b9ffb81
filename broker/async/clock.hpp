#pragma once

#include <chrono>
#include <ctime>

namespace broker {

using namespace std::chrono_literals;

/// Monotonic, but unlike steady_clock it counts a laptop's sleep, after which connections are suspect and
/// secrets are due to expire.
struct Clock {
    using duration = std::chrono::nanoseconds;
    using time_point = std::chrono::time_point<Clock, duration>;

    static time_point now() {
        timespec now{};
        ::clock_gettime(CLOCK_BOOTTIME, &now);
        return time_point(std::chrono::seconds(now.tv_sec) + duration(now.tv_nsec));
    }
};

using Time = Clock::time_point;
using Duration = Clock::duration;

constexpr Time never = Time::max();

inline std::chrono::seconds age_of(Time time) {
    return std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - time);
}

} // namespace broker
