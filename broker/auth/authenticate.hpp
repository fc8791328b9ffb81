#pragma once

#include "broker/auth/secret_store.hpp"
#include "broker/auth/userauth.hpp"

namespace broker {

/// How a connection was authenticated, which decides whom else it may serve.
struct Credentials {
    std::string methods; ///< "publickey+keyboard-interactive"
    bool used_key = false;
    std::string key_file;      ///< of that key, unless only the agent had it
    bool used_secret = false;  ///< a password or a code
    bool needs_person = false; ///< it cannot be done again unattended
};

/// What a login may draw on, beside the caller's own settings.
struct AuthContext {
    Keyring& keyring;
    SecretStore& secrets;
    Rejections& rejections;
    std::string password_command;
    bool keys_only = false; ///< the host key has changed
};

/// The command that logs in to an account ahead of callers that cannot prompt.
std::string login_advice(const proto::Address& account);

/// Tries each method that both sides allow, until the server is satisfied. Fails with Cause::denied, or with
/// Cause::needs_openssh if only a method that we lack is left.
Task<Credentials> authenticate(Userauth& userauth, const AuthContext& context);

} // namespace broker
