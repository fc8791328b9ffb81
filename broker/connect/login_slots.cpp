#include "broker/connect/login_slots.hpp"

namespace broker {

Task<> LoginSlots::acquire(Duration stall_timeout) {
    const Time arrival = Clock::now();
    const auto place = waiters_.emplace(waiters_.end());
    const AtExit leave([&] {
        waiters_.erase(place);
        wake_first();
    });
    while (place != waiters_.begin() || taken_ >= capacity) {
        const Time deadline = std::max(arrival, last_progress_) + stall_timeout;
        if (Clock::now() >= deadline) {
            break;
        }
        co_await place->wait(deadline);
    }
    ++taken_;
}

void LoginSlots::release() {
    --taken_;
    wake_first();
}

void LoginSlots::wake_first() const {
    if (!waiters_.empty() && taken_ < capacity) {
        waiters_.front().notify();
    }
}

} // namespace broker
