#pragma once

#include "proto/base/pattern.hpp"
#include "proto/run_id.hpp"

/// Everything about reaching a host that depends on the caller. The client resolves it from flags and
/// ssh_config, with absolute paths, so the daemon never consults its own environment.
///
/// A Target is also part of what a daemon hands to its successor, which is a stored format. So add fields
/// here only at the end of a struct, and change none.
namespace proto {

enum class Family : std::uint8_t { any, ipv4, ipv6 };

/// What makes two calls take the same route.
struct Endpoint {
    std::string user;
    std::string host; ///< HostName
    std::uint16_t port = 22;
    std::string host_key_alias;
    std::string bind_address;
    std::string proxy_command; ///< expanded

    [[nodiscard]] Address address() const { return {user, host, port}; }
    static auto fields(auto& self) {
        return std::tie(self.user, self.host, self.port, self.host_key_alias, self.bind_address,
                        self.proxy_command);
    }
};

/// What makes two callers the same person to a server that takes keys.
struct Identity {
    Strings key_files;
    Strings certificate_files;
    std::string agent_socket;
    bool identities_only = false;
    /// For keys or an agent at temporary paths: what stays the same when they come back at other paths.
    std::string lasting_name;

    bool operator==(const Identity&) const = default;
    [[nodiscard]] bool is_same_as(const Identity& other) const {
        return *this == other || (!lasting_name.empty() && lasting_name == other.lasting_name);
    }
    static auto fields(auto& self) {
        return std::tie(self.key_files, self.certificate_files, self.agent_socket, self.identities_only,
                        self.lasting_name);
    }
};

struct Kerberos {
    bool enabled = false;
    std::uint32_t position = 0; ///< how many of Authentication::methods go before it
    bool delegates = false;
    std::string client_identity;
    std::string server_identity;

    static auto fields(auto& self) {
        return std::tie(self.enabled, self.position, self.delegates, self.client_identity,
                        self.server_identity);
    }
};

/// AddKeysToAgent.
struct AgentAddition {
    enum class Mode : std::uint8_t { no, yes, ask, confirm_each_use };
    Mode mode = Mode::no;
    std::chrono::seconds lifetime{0}; ///< 0 for no limit

    static auto fields(auto& self) { return std::tie(self.mode, self.lifetime); }
};

/// Whether a user key's signature also covers the host key, as PubkeyAuthentication says.
enum class HostBinding : std::uint8_t { if_offered, never, always };

struct Authentication {
    Strings methods;         ///< enabled, in order of preference
    Strings openssh_methods; ///< enabled, and perhaps only OpenSSH can use them
    Strings key_algorithms;
    std::uint32_t password_prompts = 3;
    bool batch_mode = false;
    bool own_key_only = false;   ///< IdentitiesOnly=yes was on the command line
    bool keys_are_named = false; ///< the key files are the user's choice, so a missing one is worth a word
    Kerberos kerberos;
    AgentAddition agent_addition;
    HostBinding host_binding = HostBinding::if_offered;

    static auto fields(auto& self) {
        return std::tie(self.methods, self.openssh_methods, self.key_algorithms, self.password_prompts,
                        self.batch_mode, self.own_key_only, self.keys_are_named, self.kerberos,
                        self.agent_addition, self.host_binding);
    }
};

/// StrictHostKeyChecking.
enum class Strictness : std::uint8_t { yes, ask, accept_new, no };

/// UpdateHostKeys.
enum class KeyUpdates : std::uint8_t { no, yes, ask };

struct Trust {
    Strings user_files;
    Strings global_files;
    Strictness strictness = Strictness::ask;
    bool hash_names = false;
    bool check_address = false;
    bool skip_localhost = false;
    bool dns_allowed = false;
    std::uint32_t min_rsa_bits = 1024;
    /// CASignatureAlgorithms. With none, no authority is trusted.
    std::optional<Strings> authority_algorithms;
    Strings revoked_files;
    /// KnownHostsCommand, in words. `%H`, `%I`, `%K`, `%f`, `%t` and `%%` are left to expand.
    Strings command;
    KeyUpdates updates = KeyUpdates::no;

    static auto fields(auto& self) {
        return std::tie(self.user_files, self.global_files, self.strictness, self.hash_names,
                        self.check_address, self.skip_localhost, self.dns_allowed, self.min_rsa_bits,
                        self.authority_algorithms, self.revoked_files, self.command, self.updates);
    }
};

struct Algorithms {
    Strings key_exchanges;
    Strings host_keys;
    Strings ciphers;
    Strings macs;
    bool host_key_order_is_chosen = false; ///< otherwise the types in known_hosts go first
    bool compression = false;

    static auto fields(auto& self) {
        return std::tie(self.key_exchanges, self.host_keys, self.ciphers, self.macs,
                        self.host_key_order_is_chosen, self.compression);
    }
};

/// 0 for no limit of the caller's own.
struct RekeyLimit {
    std::uint64_t bytes = 0;
    std::chrono::seconds interval{0};

    static auto fields(auto& self) { return std::tie(self.bytes, self.interval); }
};

struct Keepalive {
    std::chrono::seconds interval{15}; ///< 0 for none
    std::uint32_t count_max = 3;

    static auto fields(auto& self) { return std::tie(self.interval, self.count_max); }
};

/// What `broker login` must be told, beside the account, to take the same route as a caller.
struct LoginOptions {
    std::string config_file; ///< `-F`
    Strings route;           ///< such as `-J` and its value

    /// The command to advise, quoted for a shell.
    [[nodiscard]] std::string command_for(const Address& account) const;

    static auto fields(auto& self) { return std::tie(self.config_file, self.route); }
};

struct Host {
    std::string name; ///< as typed
    Endpoint endpoint;
    Identity identity;
    Authentication authentication;
    Trust trust;
    Algorithms algorithms;
    Keepalive keepalive;
    Family family = Family::any;
    std::chrono::seconds connect_timeout{60};
    std::uint32_t connection_attempts = 1;
    std::string forwarded_agent;
    bool is_jump = false; ///< it runs no command, so nobody's forwarded agent matters
    LoginOptions login_options;
    RekeyLimit rekey_limit;
    bool proxy_passes_socket = false; ///< ProxyUseFdpass

    [[nodiscard]] std::string login_command() const {
        return login_options.command_for({endpoint.user, name, endpoint.port});
    }

    static auto fields(auto& self) {
        return std::tie(self.name, self.endpoint, self.identity, self.authentication, self.trust,
                        self.algorithms, self.keepalive, self.family, self.connect_timeout,
                        self.connection_attempts, self.forwarded_agent, self.is_jump, self.login_options,
                        self.rekey_limit, self.proxy_passes_socket);
    }
};

struct Target {
    Host host;
    std::vector<Host> jumps; ///< nearest first
    bool reuse = true;
    Strings environment;   ///< for a ProxyCommand
    std::string directory; ///< for that, or a KnownHostsCommand
    /// The host's name in the caller's inventory. It is for people, and no setting or rule matches it.
    std::string inventory_name;
    /// While the route's queue moves, this caller waits in it rather than cause another login.
    bool prefers_to_queue = false;
    /// `-S none`: the caller counts on its ProxyCommand having run, and may read what that wrote.
    bool wants_proxy_errors = false;
    /// A program such as sshpass has the host's password ready. A new login uses that, and no stored one.
    bool brings_password = false;
    RunId run;

    /// Equal for two targets exactly when they take the same route.
    [[nodiscard]] std::string route_key() const;

    [[nodiscard]] const std::string& name_for_people() const {
        return inventory_name.empty() ? host.name : inventory_name;
    }

    /// "user@host:port", and how it is reached.
    [[nodiscard]] std::string describe() const;
    [[nodiscard]] std::string via() const;

    /// The last jump host, as a target of its own. There must be one.
    [[nodiscard]] Target last_jump() const;

    static auto fields(auto& self) {
        return std::tie(self.host, self.jumps, self.reuse, self.environment, self.directory,
                        self.inventory_name, self.prefers_to_queue, self.wants_proxy_errors,
                        self.brings_password, self.run);
    }
};

} // namespace proto
