#include "broker/pool/route_login.hpp"

#include <ranges>

namespace broker {

Task<LoginResult> RouteLogin::log_in(LoginRequest request, Job& job) {
    request.secrets = secrets_;
    std::optional<LoginResult> result;
    co_await run_as(job, server_.executor, store_result(broker::log_in(request, server_, services_), result));
    co_return std::move(*result);
}

void RouteLogin::note_success(const proto::Target& target, const LoginResult& result) {
    if (result.host_key_trusted && !result.credentials.needs_person) {
        repeatable_ = {.target = target, .trusted_key = result.trusted_key()};
    }
}

void RouteLogin::forget_secrets() {
    repeatable_.reset();
    // A new store, so that a login under way cannot put anything back.
    *secrets_ = {};
    secrets_ = std::make_shared<SecretStore>();
}

void RouteLogin::withdraw_passphrases() {
    for (const std::string& key_digest : std::views::keys(secrets_->passphrases())) {
        services_.keyring.withdraw(key_digest);
    }
}

void RouteLogin::save(SavedRoute& saved) const {
    if (repeatable_) {
        saved.target = repeatable_->target;
        saved.trusted_key = repeatable_->trusted_key;
    }
    for (const auto& [purpose, password] : secrets_->passwords()) {
        saved.purposes.push_back(purpose);
        saved.secrets.push_back(password);
    }
    for (const auto& [digest, passphrase] : secrets_->passphrases()) {
        saved.keys.push_back({digest, services_.keyring.find(digest) != nullptr});
        saved.secrets.push_back(*passphrase);
    }
}

void RouteLogin::restore(const SavedRoute& saved) {
    std::size_t next = 0;
    for (const auto& purpose : saved.purposes) {
        secrets_->remember(purpose, saved.secrets.at(next++));
    }
    for (const auto& key : saved.keys) {
        const auto own = std::make_shared<const Secret>(saved.secrets.at(next++));
        const auto supply = [&] { return own; };
        secrets_->hold_passphrase(key.digest,
                                  key.is_in_keyring ? services_.keyring.obtain(key.digest, supply) : own);
    }
    if (saved.trusted_key) {
        repeatable_ = {.target = saved.target, .trusted_key = saved.trusted_key};
    }
}

} // namespace broker
