#pragma once

#include "broker/async/task.hpp"

#include <list>
#include <optional>

namespace broker {

/// The owner of a running coroutine. Destroying it cancels the coroutine, which unwinds a moment later on
/// its own executor, so the coroutine must share ownership of what it uses. Usable from any thread.
class Job {
public:
    using Completion = std::function<void(std::exception_ptr)>;

    Job() = default;
    /// `completion` runs on `executor`. Without one, a failure goes to the ExecutorPool's reporter.
    Job(const Executor& executor, Task<> task, Completion completion = {});
    Job(Job&&) noexcept = default;
    Job& operator=(Job&& other) noexcept;
    ~Job();

    void cancel() const;

    /// Lets the coroutine run on unowned. Only for one that ends with the socket or the object that it
    /// serves.
    void detach() { state_.reset(); }

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// Any number of jobs on one executor, which leave the set as they end.
class JobSet {
public:
    explicit JobSet(Executor executor);
    JobSet(const JobSet&) = delete;
    JobSet& operator=(const JobSet&) = delete;
    ~JobSet() = default;

    void add(Task<> task);
    [[nodiscard]] std::size_t size() const { return jobs_->size(); }
    /// Notified whenever one ends.
    Condition& changed() { return changed_; }
    /// False if the deadline came first.
    Task<bool> finished(Time deadline = never);

private:
    Executor executor_;
    std::shared_ptr<std::list<Job>> jobs_;
    Condition changed_;
};

/// An exception's one-line message, or nothing for a cancellation.
std::optional<std::string> failure_text(const std::exception_ptr& error);

/// Runs `task` on another executor and waits for it. On cancellation it cancels the task and still waits for
/// it, so the task may borrow from the caller.
Task<> run_on(Executor executor, Task<> task);

/// The same, as `job`, by which a third party can cancel it. The caller then gets the cancellation's
/// exception, but is not itself cancelled.
Task<> run_as(Job& job, Executor executor, Task<> task);

template <class T>
Task<> store_result(Task<T> task, std::optional<T>& result) {
    result.emplace(co_await std::move(task));
}

template <class T>
Task<T> run_on(Executor executor, Task<T> task) {
    std::optional<T> result;
    co_await run_on(executor, store_result(std::move(task), result));
    co_return std::move(result).value();
}

} // namespace broker
