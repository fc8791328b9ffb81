#pragma once

#include "proto/messages.hpp"

#include <memory>

namespace client {

/// One Kerberos login's calls to GSS-API, with this process's credential cache. The library is loaded on
/// first use, as most calls never need it. Each call fails with the library's own words.
class KerberosContext {
public:
    /// Fails if there is no library, or no valid ticket.
    explicit KerberosContext(proto::Kerberos settings);
    KerberosContext(const KerberosContext&) = delete;
    KerberosContext& operator=(const KerberosContext&) = delete;
    ~KerberosContext();

    [[nodiscard]] std::string principal() const;
    /// `service` is such as "host@db.example.org". The first call has no token from the server.
    proto::LocalResult next_token(const std::string& service, const std::string& server_token);
    [[nodiscard]] std::string sign(const std::string& data) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace client
