#pragma once

#include "broker/auth/authenticate.hpp"
#include "broker/connect/proxy_command.hpp"
#include "broker/connect/remote_server.hpp"
#include "broker/hostkeys/known_hosts_cache.hpp"
#include "broker/settings/settings.hpp"

namespace broker {

/// What a login established about one host on the way, which each later caller must agree with.
struct Hop {
    std::string host_key;
    std::string address;   ///< in numbers; empty behind a proxy
    std::string principal; ///< if Kerberos was used
    bool took_typed_secret = false;
};

struct JumpTunnel {
    proto::Fd socket;
    std::vector<Hop> hops; ///< nearest first
};

/// The key of a connection that is or was held, for an unattended login to the same host.
struct TrustedKey {
    std::string key;
    /// known_hosts had it. If it has been taken out since, it is trusted no longer.
    bool was_listed = false;
    static auto fields(auto& self) { return std::tie(self.key, self.was_listed); }
};

/// What every login in the daemon shares.
struct LoginServices {
    /// Opens a socket to `destination` through a jump host.
    using Tunneller = std::function<Task<JumpTunnel>(proto::Target jump, proto::Socket destination,
                                                     std::shared_ptr<Prompter>)>;

    Keyring keyring;
    PromptRelay relay;
    KnownHostsCache known_hosts;
    Tunneller tunnel;
    /// Makes room for a new connection's descriptors, which is kept while the result is held.
    std::function<Task<std::shared_ptr<void>>(Time deadline)> reserve_descriptors;
};

struct LoginRequest {
    proto::Target target;
    HostSettings settings;
    std::shared_ptr<Prompter> prompter;
    std::shared_ptr<SecretStore> secrets;
    audit::Subject subject;
    std::optional<TrustedKey> trusted_key;
    /// What KnownHostsCommand printed when asked which types of key to prefer.
    std::string listed_keys;
    /// Told when the wait for the server itself, which ConnectTimeout bounds, starts and ends.
    std::function<void(bool)> on_reaching = [](bool) {};
    std::shared_ptr<JumpPrompter> jump_prompter = std::make_shared<JumpPrompter>(prompter);
};

struct LoginResult {
    std::shared_ptr<Connection> connection;
    Credentials credentials;
    std::string address; ///< the server's, in numbers; empty behind a proxy
    bool has_password_command = false;
    bool host_key_trusted = false; ///< and not merely put up with, as a changed one can be
    bool host_key_listed = false;
    std::vector<Hop> jumps;
    proto::Strings proxy_lines; ///< from the ProxyCommand's stderr

    [[nodiscard]] TrustedKey trusted_key() const {
        return {connection->negotiated().host_key, host_key_listed};
    }
};

/// Connects, checks the host key, and only then authenticates. Runs on the server's executor.
Task<LoginResult> log_in(const LoginRequest& request, RemoteServer& server, LoginServices& services);

} // namespace broker
