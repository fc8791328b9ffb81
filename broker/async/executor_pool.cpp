#include "broker/async/executor_pool.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <optional>
#include <thread>

// The one copy of Asio's compiled parts.
#include <boost/asio/impl/src.hpp>

namespace broker {

namespace asio = boost::asio;

namespace {

void run_loop(asio::io_context& loop, const ExecutorPool::Reporter& report) {
    const auto busy = asio::make_work_guard(loop);
    while (!loop.stopped()) {
        try {
            loop.run();
        } catch (const std::exception& failure) {
            report(failure.what());
        }
    }
}

} // namespace

struct ExecutorPool::Loops {
    std::deque<asio::io_context> all;
    std::optional<asio::signal_set> signals;
    std::function<void(int)> handler;

    void await_signal(asio::signal_set& set) {
        set.async_wait([this, &set](boost::system::error_code error, int number) {
            if (!error) {
                handler(number);
                await_signal(set);
            }
        });
    }
};

ExecutorPool::ExecutorPool(std::size_t count, Reporter report)
    : loops_(std::make_unique<Loops>()), report_(std::move(report)) {
    while (loops_->all.size() < count) {
        // A loop opens its own descriptors at its first timer. Let that be now, while some are sure to be
        // left.
        const asio::steady_timer first_use(loops_->all.emplace_back(1));
    }
}

ExecutorPool::~ExecutorPool() = default;

Executor ExecutorPool::first() const {
    return loops_->all.front().get_executor();
}

Executor ExecutorPool::next() {
    return loops_->all[turn_++ % loops_->all.size()].get_executor();
}

void ExecutorPool::on_signals(std::initializer_list<int> numbers, std::function<void(int)> handler) {
    auto& set = loops_->signals.emplace(loops_->all.front());
    for (const int number : numbers) {
        set.add(number);
    }
    loops_->handler = std::move(handler);
    loops_->await_signal(set);
}

void ExecutorPool::run() {
    std::vector<std::jthread> threads;
    for (std::size_t at = 1; at < loops_->all.size(); ++at) {
        threads.emplace_back(run_loop, std::ref(loops_->all[at]), report_);
    }
    run_loop(loops_->all.front(), report_);
}

void ExecutorPool::stop() {
    for (auto& loop : loops_->all) {
        loop.stop();
    }
}

} // namespace broker
