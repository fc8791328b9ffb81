#pragma once

#include "broker/async/task.hpp"

#include <atomic>

namespace broker {

/// One event loop per core. The first runs on the thread that calls run().
class Lanes {
public:
    explicit Lanes(std::size_t count);
    Lanes(const Lanes&) = delete;
    Lanes& operator=(const Lanes&) = delete;
    ~Lanes();

    [[nodiscard]] Lane first() const;

    /// Each lane in turn. Usable from any thread.
    Lane next();

    /// Calls `handler` on the first lane for each of these Unix signals.
    void on_signals(std::initializer_list<int> numbers, std::function<void(int)> handler);

    /// Runs every lane until stop().
    void run();
    void stop();

private:
    struct Loops;
    std::unique_ptr<Loops> loops_;
    std::atomic<std::size_t> turn_ = 0;
};

} // namespace broker
