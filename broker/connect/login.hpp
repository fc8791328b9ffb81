#pragma once

#include "broker/auth/authenticate.hpp"
#include "broker/connect/proxy_command.hpp"
#include "broker/connect/remote_server.hpp"
#include "broker/hostkeys/known_hosts_cache.hpp"
#include "broker/settings/settings.hpp"

namespace broker {

/// What every login in the daemon shares.
struct LoginServices {
    /// Opens a socket to `destination` through a jump host.
    using Tunneller = std::function<Task<proto::Fd>(proto::Target jump, proto::Socket destination,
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
    /// For a further connection beside one that is held: that one's key, which needs no second look.
    std::string trusted_host_key;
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
};

/// Connects, checks the host key, and only then authenticates. Runs on the server's executor.
Task<LoginResult> log_in(const LoginRequest& request, RemoteServer& server, LoginServices& services);

} // namespace broker
