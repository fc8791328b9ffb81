#pragma once

#include "broker/ssh/connection.hpp"

namespace broker {

/// The time that a program on a host is given to answer. An outage of the controller does not count, as its
/// silence says nothing about the program: the time starts once the server has shown that it has our input,
/// and is over once it has shown that no output is on its way. The caller's keepalive bounds those two waits.
class HostDeadline {
public:
    /// For after the program's input has been written. `wake` is called when has_passed() may have changed.
    HostDeadline(Connection& connection, Duration allowed, std::function<void()> wake)
        : connection_(connection), allowed_(allowed), wake_(std::move(wake)), start_(ask()) {}

    bool has_passed() {
        if (!end_ && Clock::now() >= next_check()) {
            end_ = ask();
        }
        return end_ && *end_ != never;
    }

    [[nodiscard]] Time next_check() const { return end_ || *start_ == never ? never : *start_ + allowed_; }

private:
    /// When the server has answered.
    std::shared_ptr<Time> ask() {
        auto answered = std::make_shared<Time>(never);
        connection_.channels().request("keepalive@openssh.com", {}, [answered, wake = wake_](auto) {
            *answered = Clock::now();
            wake();
        });
        return answered;
    }

    Connection& connection_;
    Duration allowed_;
    std::function<void()> wake_;
    std::shared_ptr<Time> start_;
    std::shared_ptr<Time> end_;
};

} // namespace broker
