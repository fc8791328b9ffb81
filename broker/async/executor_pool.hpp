#pragma once

#include "broker/async/task.hpp"

#include <atomic>

namespace broker {

/// One event loop per core. The first runs on the thread that calls run().
class ExecutorPool {
public:
    using Reporter = std::function<void(const std::string&)>;

    /// `report` hears of each failure that nobody handled, on the thread where it happened.
    ExecutorPool(std::size_t count, Reporter report);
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
    Reporter report_;
    std::atomic<std::size_t> turn_ = 0;
};

} // namespace broker
