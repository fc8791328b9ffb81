#pragma once

#include "client/config/options.hpp"
#include "client/system/user.hpp"

namespace client {

/// ssh_config's `%` tokens and `${VARIABLES}`, for one destination.
class Tokens {
public:
    /// The first two must outlive it. `host` is the HostName so far, `name` what was typed, and `key_name`
    /// what `%k` gives with no HostKeyAlias.
    Tokens(const Options& options, const LocalUser& user, std::string host, std::string name,
           std::string key_name)
        : options_(options), user_(user), host_(std::move(host)), name_(std::move(name)),
          key_name_(std::move(key_name)) {}

    /// Tokens only. Fails if a host or user name would be more than a word to a shell.
    [[nodiscard]] std::string command(std::string_view text) const;

    /// Tokens and variables.
    [[nodiscard]] std::string text(std::string_view text) const;

    /// The same, but text with a `%` that is no token stays as it is. For keywords that took none before
    /// OpenSSH 10.
    [[nodiscard]] std::string text_or_literal(std::string_view text) const;

    /// Like text(), for an argument of KnownHostsCommand. The tokens about the host key stay, and every other
    /// `%` is doubled.
    [[nodiscard]] std::string known_hosts_argument(std::string_view text) const;

    /// Tokens, variables and a leading `~`.
    [[nodiscard]] std::string path(const std::string& text) const {
        return this->text(user_.expand_home(text));
    }

private:
    enum class Purpose : std::uint8_t { shell, plain };
    [[nodiscard]] std::string expand(std::string_view text, Purpose purpose) const;
    [[nodiscard]] std::string value_of(char token) const;
    [[nodiscard]] std::string last_jump_host() const;

    const Options& options_;
    const LocalUser& user_;
    std::string host_;
    std::string name_;
    std::string key_name_;
};

/// HostName's value, in which only `%h` and `%%` count.
std::string expand_host_name(std::string_view pattern, const std::string& name);

} // namespace client
