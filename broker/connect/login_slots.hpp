#pragma once

#include "broker/async/task.hpp"

#include <list>

namespace broker {

/// Paces the logins to one server, first come first served. sshd starts dropping connections at ten that
/// have not logged in (MaxStartups).
class LoginSlots {
public:
    static constexpr std::size_t capacity = 6;

    /// Waits for a slot, which must be given back with release(). The logins ahead may be stuck at a prompt
    /// or on a dead server, so once none has got an answer for `stall_timeout`, it goes ahead regardless.
    Task<> acquire(Duration stall_timeout);
    void release();

    /// Notes that a login has run its course, so the queue is moving.
    void note_progress() { last_progress_ = Clock::now(); }

private:
    void wake_first() const;

    std::size_t taken_ = 0;
    std::list<Condition> waiters_;
    Time last_progress_;
};

} // namespace broker
