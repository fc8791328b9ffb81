#pragma once

#include "broker/async/weak_registry.hpp"
#include "broker/crypto/crypto.hpp"

#include <tuple>

namespace broker {

/// Passphrases by the digest of the key file that they open, for routes that have yet to use that key. One
/// lasts while any route's SecretStore holds it, or until the login of such a route expires.
using Keyring = WeakRegistry<const Secret>;

/// The secrets that worked on one route.
class SecretStore {
public:
    /// A password goes back only to the host key, and the prompt, that it was given for.
    struct Purpose {
        std::string host_key; ///< without any certificate, which may be renewed
        std::string prompt;   ///< empty for the password method
        auto operator<=>(const Purpose&) const = default;
        static auto fields(auto& self) { return std::tie(self.host_key, self.prompt); }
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
        if (const auto known = this->password(purpose); !known || known->view() != password.view()) {
            forget(purpose);
            passwords_.emplace(purpose, password);
            changes_.push_back({.is_remembered = true, .password = purpose});
        }
    }
    void forget(const Purpose& purpose) {
        changes_.insert(changes_.end(), passwords_.erase(purpose), Change());
    }
    void forget_passwords() {
        changes_.insert(changes_.end(), passwords_.size(), Change());
        passwords_.clear();
    }
    void forget_all() {
        forget_passwords();
        changes_.insert(changes_.end(), passphrases_.size(), {.is_passphrase = true});
        passphrases_.clear();
    }

    [[nodiscard]] std::shared_ptr<const Secret> passphrase(const std::string& key_digest) const {
        const auto found = passphrases_.find(key_digest);
        return found == passphrases_.end() ? nullptr : found->second;
    }
    enum class From : std::uint8_t { keyring, person };
    void hold_passphrase(const std::string& key_digest, std::shared_ptr<const Secret> passphrase, From from) {
        if (passphrases_.insert_or_assign(key_digest, std::move(passphrase)).second) {
            changes_.push_back(
                {.is_remembered = true, .is_passphrase = true, .key_digest = key_digest, .from = from});
        }
    }
    void forget_passphrase(const std::string& key_digest) {
        changes_.insert(changes_.end(), passphrases_.erase(key_digest), {.is_passphrase = true});
    }

    /// One secret that was remembered or forgotten. Only the first kind says which.
    struct Change {
        bool is_remembered = false;
        bool is_passphrase = false;
        Purpose password;
        std::string key_digest;
        From from = From::person;
    };
    std::vector<Change> take_changes() { return std::exchange(changes_, {}); }

    [[nodiscard]] bool empty() const { return passwords_.empty() && passphrases_.empty(); }
    [[nodiscard]] const std::map<Purpose, Secret>& passwords() const { return passwords_; }
    [[nodiscard]] const std::map<std::string, std::shared_ptr<const Secret>>& passphrases() const {
        return passphrases_;
    }

private:
    std::vector<Change> changes_;
    std::map<Purpose, Secret> passwords_;
    std::map<std::string, std::shared_ptr<const Secret>> passphrases_;
};

} // namespace broker
