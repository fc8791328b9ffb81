#pragma once

#include "broker/async/task.hpp"
#include "broker/crypto/crypto.hpp"

#include <map>
#include <set>

namespace broker {

/// Passwords that one server has lately rejected. Sending them again would only bring a lockout nearer.
/// It lives on the server's executor.
class Rejections {
public:
    static constexpr Duration period = 1min;

    void add(const std::string& user, const Secret& password, Time now) {
        std::erase_if(until_, [&](const auto& entry) { return entry.second <= now; });
        last_expiry_ = until_[digest(user, password)] = now + period;
    }

    [[nodiscard]] bool holds(const std::string& user, const Secret& password, Time now) const {
        const auto found = until_.find(digest(user, password));
        return found != until_.end() && now < found->second;
    }

    /// Marks a password as sent and not yet judged, for as long as the result is held.
    [[nodiscard]] std::shared_ptr<void> mark_pending(const std::string& user, const Secret& password) {
        const auto entry = pending_.insert(digest(user, password));
        return {nullptr, [this, entry](void*) {
                    pending_.erase(entry);
                    judged_.notify();
                }};
    }

    /// Like holds(), once the server has judged that password for whoever is sending it just now.
    Task<bool> holds_once_judged(std::string user, Secret password) {
        const std::string key = digest(user, password);
        while (pending_.contains(key)) {
            co_await judged_.wait();
        }
        co_return holds(user, password, Clock::now());
    }

    [[nodiscard]] Time last_expiry() const { return last_expiry_; }

private:
    /// A rejected password is often a typo away from the real one, so the key lives in locked memory.
    [[nodiscard]] static std::string digest(const std::string& user, const Secret& password) {
        static const Secret key(random_bytes(32));
        return hmac_sha1(key.view(), password.view()) + user;
    }

    std::map<std::string, Time> until_;
    std::multiset<std::string> pending_;
    Condition judged_;
    Time last_expiry_;
};

} // namespace broker
