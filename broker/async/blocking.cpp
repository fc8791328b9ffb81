#include "broker/async/blocking.hpp"

#include "broker/async/outcome.hpp"

#include <boost/asio/execution/context.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/query.hpp>
#include <condition_variable>
#include <deque>
#include <thread>

namespace broker {
namespace {

namespace asio = boost::asio;

/// The worker threads of one executor, which owns and joins them. Another starts whenever all are busy, as a
/// lookup that waits for a dead name server must not hold up the next.
class Workers : public asio::execution_context::service {
public:
    using key_type = Workers;
    static constexpr std::size_t max_threads = 128;

    explicit Workers(asio::execution_context& owner) : service(owner) {}

    /// `work` is skipped if its owner has let go of it before its turn.
    void submit(const std::shared_ptr<std::function<void()>>& work) {
        const std::scoped_lock lock(mutex_);
        queue_.push_back(work);
        if (queue_.size() > idle_ && threads_.size() < max_threads) {
            threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
        }
        queued_.notify_one();
    }

private:
    void shutdown() override { threads_.clear(); }

    void serve(const std::stop_token& stop) {
        while (true) {
            std::unique_lock lock(mutex_);
            ++idle_;
            if (!queued_.wait(lock, stop, [this] { return !queue_.empty(); })) {
                return;
            }
            --idle_;
            const auto work = queue_.front().lock();
            queue_.pop_front();
            lock.unlock();
            if (work) {
                (*work)();
            }
        }
    }

    std::mutex mutex_;
    std::condition_variable_any queued_;
    std::deque<std::weak_ptr<std::function<void()>>> queue_;
    std::size_t idle_ = 0;
    std::vector<std::jthread> threads_;
};

} // namespace

Task<bool> detail::run_on_worker(std::function<void()> work, Time deadline) {
    const auto outcome = std::make_shared<Outcome>();
    const Executor here = co_await asio::this_coro::executor;
    const auto wanted = std::make_shared<std::function<void()>>([work, deliver = deliver_to(here, outcome)] {
        std::exception_ptr error;
        try {
            work();
        } catch (...) {
            error = std::current_exception();
        }
        deliver(error);
    });
    asio::use_service<Workers>(asio::query(here, asio::execution::context)).submit(wanted);
    co_await outcome->changed.wait(deadline);
    outcome->throw_if_failed();
    co_return outcome->done;
}

} // namespace broker
