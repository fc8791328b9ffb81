#pragma once

#include "client/transfer/future.hpp"

#include <deque>

namespace client::transfer {

/// Shares out a fixed amount, first come first served. It must outlive its shares.
class Budget {
    struct GiveBack {
        std::size_t amount;
        void operator()(Budget* budget) const {
            budget->left_ += amount;
            budget->grant();
        }
    };

public:
    using Share = std::unique_ptr<Budget, GiveBack>;

    explicit Budget(std::size_t total) : left_(total) {}

    /// `amount` is at most the total.
    Future<Share> take(std::size_t amount) {
        auto share = waiting_.emplace_back(amount, Future<Share>::Promise()).second.future();
        grant();
        return share;
    }

private:
    void grant() {
        while (!waiting_.empty() && waiting_.front().first <= left_) {
            auto [amount, promise] = std::move(waiting_.front());
            waiting_.pop_front();
            left_ -= amount;
            promise.resolve(Share(this, {amount}));
        }
    }

    std::size_t left_;
    std::deque<std::pair<std::size_t, Future<Share>::Promise>> waiting_;
};

} // namespace client::transfer
