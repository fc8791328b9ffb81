#include "broker/async/job.hpp"

#include "broker/async/outcome.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>

namespace broker {

namespace asio = boost::asio;

namespace {

/// Has the executor's own loop catch it, which reports it.
void report_unhandled(const Executor& executor, const std::exception_ptr& error) {
    if (failure_text(error)) {
        post(executor, [error] { std::rethrow_exception(error); });
    }
}

} // namespace

struct Job::State {
    Executor executor;
    asio::cancellation_signal cancellation;
    bool finished = false;
};

Job::Job(const Executor& executor, Task<> task, Completion completion) : state_(std::make_shared<State>()) {
    state_->executor = executor;
    auto finish = [state = state_, completion = std::move(completion)](const std::exception_ptr& error) {
        state->finished = true;
        if (completion) {
            completion(error);
        } else {
            report_unhandled(state->executor, error);
        }
    };
    asio::post(executor, [state = state_, task = std::move(task), finish = std::move(finish)]() mutable {
        asio::co_spawn(state->executor, std::move(task),
                       asio::bind_cancellation_slot(state->cancellation.slot(), std::move(finish)));
    });
}

Job& Job::operator=(Job&& other) noexcept {
    cancel();
    state_ = std::move(other.state_);
    return *this;
}

Job::~Job() {
    cancel();
}

void Job::cancel() const {
    if (state_) {
        post(state_->executor, [state = state_] {
            if (!std::exchange(state->finished, true)) {
                state->cancellation.emit(asio::cancellation_type::terminal);
            }
        });
    }
}

JobSet::JobSet(Executor executor)
    : executor_(std::move(executor)), jobs_(std::make_shared<std::list<Job>>()) {}

void JobSet::add(Task<> task) {
    const auto place = jobs_->emplace(jobs_->end());
    *place = Job(executor_, std::move(task),
                 [executor = executor_, weak = std::weak_ptr(jobs_), place,
                  wake = changed_.waker()](const std::exception_ptr& error) {
                     report_unhandled(executor, error);
                     if (const auto jobs = weak.lock()) {
                         jobs->erase(place);
                         wake();
                     }
                 });
}

Task<bool> JobSet::finished(Time deadline) {
    while (!jobs_->empty()) {
        const bool in_time = co_await changed_.wait(deadline);
        if (!in_time) {
            co_return false;
        }
    }
    co_return true;
}

std::optional<std::string> failure_text(const std::exception_ptr& error) {
    try {
        if (error) {
            std::rethrow_exception(error);
        }
    } catch (const boost::system::system_error& failure) {
        if (failure.code() != asio::error::operation_aborted) {
            return failure.code().message();
        }
    } catch (const std::exception& failure) {
        return failure.what();
    }
    return std::nullopt;
}

Task<> run_on(Executor executor, Task<> task) {
    Job job;
    co_await run_as(job, std::move(executor), std::move(task));
}

Task<> run_as(Job& job, Executor executor, Task<> task) {
    const auto outcome = std::make_shared<Outcome>();
    const Executor here = co_await asio::this_coro::executor;
    job = Job(executor, std::move(task), deliver_to(here, outcome));
    std::exception_ptr cancellation;
    try {
        co_await outcome->changed.wait();
    } catch (...) {
        cancellation = std::current_exception();
    }
    if (!outcome->done) {
        job.cancel();
        co_await asio::this_coro::throw_if_cancelled(false);
        co_await outcome->changed.wait_uncancelled();
        co_await asio::this_coro::throw_if_cancelled(true);
    }
    if (cancellation) {
        std::rethrow_exception(cancellation);
    }
    outcome->throw_if_failed();
}

} // namespace broker
