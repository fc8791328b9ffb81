#pragma once

#include "broker/async/task.hpp"

/// How work on another thread ended, for the coroutine that waits for it. Private to this folder.
namespace broker {

struct Outcome {
    bool done = false;
    std::function<void()> throw_if_failed = [] {};
    Condition changed;
};

/// A function for the other thread to call at its end, with its exception or none. It fills in `outcome` on
/// `executor`.
std::function<void(std::exception_ptr)> deliver_to(const Executor& executor,
                                                   const std::shared_ptr<Outcome>& outcome);

} // namespace broker
