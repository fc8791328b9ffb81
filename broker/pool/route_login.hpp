#pragma once

#include "broker/async/job.hpp"
#include "broker/pool/acquire_request.hpp"
#include "broker/pool/saved_route.hpp"

namespace broker {

/// Makes a route's logins, and remembers what the next one will need. When to log in, and when
/// to forget, is for the Scheduler to say. It lives on the route's executor.
class RouteLogin {
public:
    RouteLogin(RemoteServer& server, LoginServices& services) : server_(server), services_(services) {}

    /// Supplies the request's secrets. Fails as logging in does, or if `job` is cancelled.
    Task<LoginResult> log_in(LoginRequest request, audit::Subject subject, Job& job);

    /// How to repeat the latest login with nobody present, until forget_secrets().
    [[nodiscard]] const std::optional<AcquireRequest>& repeatable() const { return repeatable_; }
    void note_success(const proto::Target& target, const LoginResult& result);

    [[nodiscard]] bool holds_secrets() const { return !secrets_->empty(); }
    [[nodiscard]] const auto& passwords() const { return secrets_->passwords(); }
    void forget_passwords();
    void forget_secrets(const audit::Origin& origin = {});
    /// Only those that runs of `broker with --forget` have added.
    void forget_brought_secrets(const audit::Origin& origin);
    [[nodiscard]] bool holds_brought_secrets() const { return !brought_.empty(); }
    void keep_brought_secrets() { brought_.clear(); }
    /// Stops other routes from offering its passphrases, or it would take them back from one.
    void withdraw_passphrases();

    /// Brought secrets are left out, unless the successor is to forget the whole login.
    void save(SavedRoute& saved) const;
    void restore(const SavedRoute& saved, audit::Subject subject);
    /// A successor has the secrets, so the audit log must not say that they are forgotten.
    void mark_handed_over() { is_handed_over_ = true; }

private:
    void record_changes(SecretStore& secrets, const audit::Origin& origin = {});

    RemoteServer& server_;
    LoginServices& services_;
    std::shared_ptr<SecretStore> secrets_ = std::make_shared<SecretStore>();
    std::optional<AcquireRequest> repeatable_;
    std::vector<SecretStore::Change> brought_;
    audit::Subject subject_; ///< of the latest login
    bool is_handed_over_ = false;
};

} // namespace broker
