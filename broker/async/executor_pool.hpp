#pragma once

#include "broker/async/task.hpp"

#include <atomic>

namespace broker {

/// One event loop per core. The first runs on the thread that calls run().
class ExecutorPool {
public:
    explicit ExecutorPool(std::size_t count);
    ExecutorPool(const ExecutorPool&) = delete;
    ExecutorPool& operator=(const ExecutorPool&) = delete;
    ~ExecutorPool();

    [[nodiscard]] Executor first() const;

    /// Each executor in turn. Usable from any thread.
    Executor next();

    /// Calls `handler` on the first executor for each of these Unix signals.
    void on_signals(std::initializer_list<int> numbers, std::function<void(int)> handler);

    /// Runs every executor until stop().
    void run();
    void stop();

private:
    struct Loops;
    std::unique_ptr<Loops> loops_;
    std::atomic<std::size_t> turn_ = 0;
};

} // namespace broker
