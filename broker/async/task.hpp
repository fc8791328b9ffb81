#pragma once

#include "broker/async/clock.hpp"
#include "proto/at_exit.hpp"

// Boost 1.81's awaitable.hpp needs <utility> but does not include it.
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <functional>
#include <memory>
#include <vector>

namespace broker {

using proto::AtExit;

/// A lane is one thread's event loop. Whatever lives on a lane is touched from that lane only.
using Lane = boost::asio::any_io_executor;

/// A coroutine. When its Job is cancelled, the wait that it is in, and every later one, throws.
///
/// g++ 12 destroys a braced temporary or a lambda inside a co_await expression twice, so name those first.
/// It also miscompiles `if (co_await ...)` in a coroutine that has no local variable.
template <class T = void>
using Task = boost::asio::awaitable<T>;

void post(const Lane& lane, std::function<void()> function);

/// Wakes coroutines on one lane. A wake-up carries no data and is not stored: check the state, then wait.
class Signal {
public:
    Signal();

    /// False if the deadline came first.
    Task<bool> wait(Time deadline = never);

    /// Like wait(), but cancellation does not end it. For clean-up that must finish.
    Task<> wait_uncancelled();

    void notify() const;

    /// notify() as a callback, which may outlive the Signal.
    [[nodiscard]] std::function<void()> waker() const;

private:
    struct Waiters;
    std::shared_ptr<Waiters> waiters_;
};

Task<> sleep_for(Duration duration);

} // namespace broker
