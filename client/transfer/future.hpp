#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

namespace client::transfer {

/// A value that may still be on its way, for one thread and one reader.
///
/// A coroutine that returns one starts at once and runs to its end whether or not anyone waits. So calling
/// several before awaiting the first is all it takes to have their requests share a round trip.
///
/// g++ 12 destroys a braced temporary inside a co_await expression twice: give it a name first.
template <class T>
class Future {
    struct State {
        std::optional<T> value;
        std::exception_ptr failure;
        std::coroutine_handle<> waiter;
    };

public:
    /// The writing end. Settling it runs the waiter before it returns.
    class Promise {
    public:
        [[nodiscard]] Future future() const { return Future(state_); }
        void resolve(T value) {
            state_->value = std::move(value);
            wake();
        }
        void reject(const std::exception_ptr& failure) {
            state_->failure = failure;
            wake();
        }

        Future get_return_object() { return future(); }
        std::suspend_never initial_suspend() { return {}; }
        void return_value(T value) { state_->value = std::move(value); }
        void unhandled_exception() { state_->failure = std::current_exception(); }
        std::suspend_never final_suspend() noexcept {
            wake();
            return {};
        }

    private:
        void wake() {
            if (const auto waiter = std::exchange(state_->waiter, {})) {
                waiter.resume();
            }
        }

        std::shared_ptr<State> state_ = std::make_shared<State>();
    };
    using promise_type = Promise;

    static Future of(T value) {
        Promise promise;
        promise.resolve(std::move(value));
        return promise.future();
    }

    [[nodiscard]] bool ready() const { return state_->value || state_->failure; }

    /// Once, and only when ready.
    T take() {
        if (state_->failure) {
            std::rethrow_exception(state_->failure);
        }
        return std::move(state_->value).value();
    }

    [[nodiscard]] bool await_ready() const { return ready(); }
    void await_suspend(std::coroutine_handle<> waiter) { state_->waiter = waiter; }
    T await_resume() { return take(); }

private:
    explicit Future(std::shared_ptr<State> state) : state_(std::move(state)) {}

    std::shared_ptr<State> state_;
};

} // namespace client::transfer
