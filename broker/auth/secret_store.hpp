#pragma once

#include "broker/async/clock.hpp"
#include "broker/async/weak_registry.hpp"
#include "broker/crypto/crypto.hpp"

#include <set>

namespace broker {

/// Passphrases by the digest of the key file that they open. One lasts while any route's SecretStore holds
/// it.
using Keyring = WeakRegistry<const Secret>;

/// The secrets that worked on one route.
class SecretStore {
public:
    /// A password goes back only to the host key, and the prompt, that it was given for.
    struct Purpose {
        std::string host_key;
        std::string prompt; ///< empty for the password method
        auto operator<=>(const Purpose&) const = default;
    };

    [[nodiscard]] std::optional<Secret> password(const Purpose& purpose) const {
        const auto found = passwords_.find(purpose);
        return found == passwords_.end() ? std::nullopt : std::optional(found->second);
    }

    [[nodiscard]] bool has_prompts_for(const std::string& host_key) const {
        const auto next = passwords_.upper_bound({host_key, ""});
        return next != passwords_.end() && next->first.host_key == host_key;
    }

    void remember(const Purpose& purpose, const Secret& password) {
        passwords_.insert_or_assign(purpose, password);
    }
    void forget(const Purpose& purpose) { passwords_.erase(purpose); }
    void hold_passphrase(std::shared_ptr<const Secret> passphrase) {
        passphrases_.insert(std::move(passphrase));
    }

    [[nodiscard]] bool empty() const { return passwords_.empty() && passphrases_.empty(); }

private:
    std::map<Purpose, Secret> passwords_;
    std::set<std::shared_ptr<const Secret>> passphrases_;
};

/// Passwords that one server has lately rejected. Sending them again would only bring a lockout nearer.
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
    [[nodiscard]] std::shared_ptr<const bool> trial(const std::string& user, const Secret& password) {
        return trials_.obtain(digest(user, password), [] { return std::make_shared<const bool>(); });
    }

    [[nodiscard]] bool is_on_trial(const std::string& user, const Secret& password) const {
        return trials_.find(digest(user, password)) != nullptr;
    }

    [[nodiscard]] Time last_expiry() const { return last_expiry_; }

private:
    /// A rejected password is often a typo away from the real one, so the key lives in locked memory.
    [[nodiscard]] static std::string digest(const std::string& user, const Secret& password) {
        static const Secret key(random_bytes(32));
        return hmac_sha1(key.view(), password.view()) + user;
    }

    std::map<std::string, Time> until_;
    WeakRegistry<const bool> trials_;
    Time last_expiry_;
};

} // namespace broker
