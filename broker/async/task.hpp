#pragma once

#include "broker/async/clock.hpp"
#include "proto/base/at_exit.hpp"

// Boost 1.81's awaitable.hpp needs <utility> but does not include it.
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <functional>
#include <memory>
#include <vector>

namespace broker {

using proto::AtExit;

/// An executor is one thread's event loop. Whatever lives on an executor is touched from that executor only.
using Executor = boost::asio::any_io_executor;

/// A coroutine. When its Job is cancelled, the wait that it is in, and every later one, throws.
///
/// g++ 12 destroys a braced temporary or a lambda inside a co_await expression twice, so name those first.
/// It also miscompiles `if (co_await ...)` in a coroutine that has no local variable.
template <class T = void>
using Task = boost::asio::awaitable<T>;

void post(const Executor& executor, std::function<void()> function);

/// Wakes coroutines on one executor. A wake-up carries no data and is not stored: check the state, then wait.
class Condition {
public:
    Condition();

    /// False if the deadline came first.
    Task<bool> wait(Time deadline = never);

    /// Like wait(), but cancellation does not end it. For clean-up that must finish.
    Task<> wait_uncancelled();

    void notify() const;

    /// notify() as a callback, which may outlive the Condition.
    [[nodiscard]] std::function<void()> waker() const;

private:
    struct Waiters;
    std::shared_ptr<Waiters> waiters_;
};

Task<> sleep_for(Duration duration);

} // namespace broker
