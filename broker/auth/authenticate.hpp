#pragma once

#include "broker/auth/credentials.hpp"
#include "broker/auth/rejections.hpp"
#include "broker/auth/secret_store.hpp"
#include "broker/auth/userauth.hpp"

namespace broker {

/// What a login may draw on, beside the caller's own settings.
struct AuthContext {
    Keyring& keyring;
    SecretStore& secrets;
    Rejections& rejections;
    std::string password_command;
    bool keys_only = false; ///< the host key has changed
    bool remember_password = true;
    audit::Subject subject;
};

/// Tries each method that both sides allow, until the server is satisfied. Fails with Cause::denied, or with
/// Cause::needs_openssh if only a method that we lack is left.
Task<Credentials> authenticate(Userauth& userauth, const AuthContext& context);

} // namespace broker
