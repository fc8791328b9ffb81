#pragma once

#include "client/config/options.hpp"
#include "client/system/user.hpp"

namespace client {

/// ssh_config's `%` tokens and `${VARIABLES}`, for one destination.
class Tokens {
public:
    /// All must outlive it. `host` is the HostName so far, and `name` what was typed.
    Tokens(const Options& options, const LocalUser& user, std::string host, std::string name)
        : options_(options), user_(user), host_(std::move(host)), name_(std::move(name)) {}

    /// Tokens only. Fails if a host or user name would be more than a word to a shell.
    [[nodiscard]] std::string command(std::string_view text) const;

    /// Tokens and variables.
    [[nodiscard]] std::string text(std::string_view text) const;

    /// The same, for an argument of KnownHostsCommand. The tokens about the host key stay, and every other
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

    const Options& options_;
    const LocalUser& user_;
    std::string host_;
    std::string name_;
};

/// HostName's value, in which only `%h` and `%%` count.
std::string expand_host_name(std::string_view pattern, const std::string& name);

} // namespace client
