#include "broker/pool/route_login.hpp"

#include <ranges>

namespace broker {

Task<LoginResult> RouteLogin::log_in(LoginRequest request, audit::Subject subject, Job& job) {
    request.secrets = secrets_;
    request.subject = subject_ = subject;
    const AtExit record_secrets([&] {
        if (request.secrets != secrets_) {
            request.secrets->forget_all();
        }
        record_changes(*request.secrets, subject.origin);
    });
    audit::Entry entry("login", subject, {{"via", request.target.via()}});
    std::optional<LoginResult> result;
    try {
        co_await run_as(job, server_.executor,
                        store_result(broker::log_in(request, server_, services_), result));
    } catch (const proto::Failure& failure) {
        entry.fail(failure.cause());
        throw;
    }
    entry.set("method", result->credentials.methods);
    entry.succeed();
    co_return std::move(*result);
}

void RouteLogin::record_changes(SecretStore& secrets, const audit::Origin& origin) {
    for (const SecretStore::Change& change : secrets.take_changes()) {
        if (change.is_remembered && origin.run.forgets) {
            brought_.push_back(change);
        }
        if (!is_handed_over_) {
            audit::record(change.is_remembered ? "password_remembered" : "password_forgotten",
                          {origin, subject_.host, subject_.account, subject_.alias},
                          {{"secret", change.is_passphrase ? "passphrase" : "password"}});
        }
    }
}

void RouteLogin::forget_brought_secrets(const audit::Origin& origin) {
    for (const SecretStore::Change& brought : std::exchange(brought_, {})) {
        brought.is_passphrase ? secrets_->forget_passphrase(brought.key_digest)
                              : secrets_->forget(brought.password);
        if (brought.is_passphrase && brought.from == SecretStore::From::person) {
            services_.keyring.withdraw(brought.key_digest);
        }
    }
    record_changes(*secrets_, origin);
}

void RouteLogin::forget_passwords() {
    secrets_->forget_passwords();
    record_changes(*secrets_);
}

void RouteLogin::note_success(const proto::Target& target, const LoginResult& result) {
    if (result.host_key_trusted && !result.credentials.needs_person) {
        repeatable_ = {.target = target, .trusted_key = result.trusted_key()};
    }
}

void RouteLogin::forget_secrets(const audit::Origin& origin) {
    brought_.clear();
    repeatable_.reset();
    secrets_->forget_all();
    record_changes(*secrets_, origin);
    // A new store, so that a login under way cannot put anything back.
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
    SecretStore lasting = *secrets_;
    for (const SecretStore::Change& brought : brought_) {
        if (!saved.to_forget.has_whole_login) {
            brought.is_passphrase ? lasting.forget_passphrase(brought.key_digest)
                                  : lasting.forget(brought.password);
        }
    }
    for (const auto& [purpose, password] : lasting.passwords()) {
        saved.purposes.push_back(purpose);
        saved.secrets.push_back(password);
    }
    for (const auto& [digest, passphrase] : lasting.passphrases()) {
        saved.keys.push_back({digest, services_.keyring.find(digest) != nullptr});
        saved.secrets.push_back(*passphrase);
    }
}

void RouteLogin::restore(const SavedRoute& saved, audit::Subject subject) {
    subject_ = std::move(subject);
    std::size_t next = 0;
    for (const auto& purpose : saved.purposes) {
        secrets_->remember(purpose, saved.secrets.at(next++));
    }
    for (const auto& key : saved.keys) {
        const auto own = std::make_shared<const Secret>(saved.secrets.at(next++));
        const auto supply = [&] { return own; };
        secrets_->hold_passphrase(key.digest,
                                  key.is_in_keyring ? services_.keyring.obtain(key.digest, supply) : own,
                                  SecretStore::From::keyring);
    }
    secrets_->take_changes(); // which the earlier daemon recorded
    if (saved.trusted_key) {
        repeatable_ = {.target = saved.target, .trusted_key = saved.trusted_key};
    }
}

} // namespace broker
