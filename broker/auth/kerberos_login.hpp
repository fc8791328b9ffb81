#pragma once

#include "broker/auth/userauth.hpp"

namespace broker {

/// The principal in the caller's credential cache. Empty if it has no valid ticket.
Task<std::string> kerberos_principal(Prompter& caller, proto::Kerberos settings);

/// The gssapi-with-mic method (RFC 4462 section 3), with Kerberos 5. The client makes the tokens, as the
/// credentials are its own, and the library's calls block.
class KerberosLogin {
public:
    explicit KerberosLogin(Userauth& userauth) : userauth_(userauth) {}

    /// Only the first call tries.
    Task<Userauth::Outcome> attempt();

    /// Empty unless the server has accepted it.
    [[nodiscard]] const std::string& principal() const { return principal_; }
    [[nodiscard]] bool lacked_ticket() const { return lacked_ticket_; }

private:
    Task<proto::LocalResult> ask(proto::LocalOperation::Kind kind, std::string input);
    Task<Userauth::Outcome> converse(proto::LocalResult step);

    Userauth& userauth_;
    std::string principal_;
    bool tried_ = false;
    bool lacked_ticket_ = false;
};

} // namespace broker
