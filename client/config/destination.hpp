#pragma once

#include "client/config/tokens.hpp"
#include "proto/messages.hpp"

#include <functional>

namespace client {

/// What a command line says before ssh_config is read.
struct Given {
    Options options;
    std::optional<std::string> config_file; ///< `-F`
    std::string command;
    bool user_is_literal = false; ///< it came from `-l` or `user@`, which take no tokens
    bool is_tunnel = false;       ///< `-W`
    /// Has the last word on every Target, for what is particular to the calling tool.
    std::function<void(proto::Target&)> adapt = [](proto::Target&) {};
    /// The same for a request to run something.
    std::function<void(proto::Run&)> adapt_run = [](proto::Run&) {};
    /// The calling tool's sftp and scp may be given less of the way to a host than its ssh, and count on the
    /// master that ssh has left.
    bool copies_need_master = true;
};

/// Splits `[user@]host` or `ssh://[user@]host[:port]`. Fails if it is neither, or if it looks like an attack
/// on a shell or on a program's options.
proto::Address parse_destination(const std::string& text);

/// The same for our own commands, which also take `host:port`, as they print it.
proto::Address parse_account(const std::string& text);

/// Undoes a URI's `%20` and `+`.
std::string decode_uri(std::string_view text);

/// One host, with everything that the command line and ssh_config say about it.
class Destination {
public:
    /// Reads ssh_config. The address's user and port count only if `given` has none.
    Destination(const Given& given, const proto::Address& address);

    [[nodiscard]] const Options& options() const { return options_; }
    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const std::string& host() const { return host_; }
    [[nodiscard]] Tokens tokens() const { return {options_, user_, host_, name_, name_}; }

    /// How the daemon reaches it. Fails with Cause::needs_openssh if it, or a jump host, needs what we lack.
    [[nodiscard]] proto::Target target() const;

    /// SetEnv's, expanded, with only the first value of each name.
    [[nodiscard]] proto::Strings assigned_variables() const;

    /// Expanded, and empty for "none".
    [[nodiscard]] std::string control_path() const;

private:
    void read_files(const std::string& command, bool final_pass);
    void settle(const Given& given);
    [[nodiscard]] proto::Host describe_host() const;
    [[nodiscard]] std::vector<proto::Host> jumps(std::size_t depth) const;
    [[nodiscard]] proto::Strings paths(std::string_view keyword) const;
    [[nodiscard]] std::string agent_socket(const std::string& value) const;
    [[nodiscard]] std::string forwarded_agent() const;

    LocalUser user_ = LocalUser::find();
    std::optional<std::string> config_file_;
    std::function<void(proto::Target&)> adapt_;
    Options options_;
    std::string name_;
    std::string host_;
    proto::LoginOptions login_options_;
    bool own_key_only_;
    bool wants_final_pass_ = false;
};

} // namespace client
