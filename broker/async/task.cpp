#include "broker/async/task.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace broker {

namespace asio = boost::asio;

void post(const Executor& executor, std::function<void()> function) {
    asio::post(executor, std::move(function));
}

struct Condition::Waiters {
    std::vector<asio::steady_timer*> timers;

    void wake() {
        for (auto* timer : timers) {
            timer->cancel();
        }
        timers.clear();
    }
};

Condition::Condition() : waiters_(std::make_shared<Waiters>()) {}

Task<bool> Condition::wait(Time deadline) {
    const auto waiters = waiters_;
    asio::steady_timer timer(co_await asio::this_coro::executor, asio::steady_timer::time_point::max());
    if (deadline != never) {
        timer.expires_after(deadline - Clock::now());
    }
    waiters->timers.push_back(&timer);
    const AtExit leave([&] { std::erase(waiters->timers, &timer); });
    boost::system::error_code ignored;
    co_await timer.async_wait(asio::redirect_error(asio::use_awaitable, ignored));
    const auto state = co_await asio::this_coro::cancellation_state;
    if (state.cancelled() != asio::cancellation_type::none) {
        throw boost::system::system_error(asio::error::operation_aborted);
    }
    co_return std::ranges::find(waiters->timers, &timer) == waiters->timers.end();
}

Task<> Condition::wait_uncancelled() {
    co_await asio::this_coro::throw_if_cancelled(false);
    asio::steady_timer timer(co_await asio::this_coro::executor, asio::steady_timer::time_point::max());
    waiters_->timers.push_back(&timer);
    boost::system::error_code ignored;
    auto token = asio::bind_cancellation_slot(asio::cancellation_slot(),
                                              asio::redirect_error(asio::use_awaitable, ignored));
    co_await timer.async_wait(token);
}

void Condition::notify() const {
    waiters_->wake();
}

std::function<void()> Condition::waker() const {
    return [waiters = waiters_] { waiters->wake(); };
}

Task<> sleep_for(Duration duration) {
    Condition silence;
    co_await silence.wait(Clock::now() + duration);
}

} // namespace broker
