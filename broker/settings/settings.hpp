#pragma once

#include "proto/target.hpp"

namespace broker {

/// What broker.toml says about one host.
struct HostSettings {
    std::chrono::seconds idle_timeout = std::chrono::hours(1);
    std::optional<std::chrono::seconds> max_age;
    std::optional<std::chrono::seconds> expire_after;
    std::optional<std::chrono::seconds> exit_grace;
    std::string password_command;
    std::size_t max_connections = 8;
    std::optional<bool> compression; ///< none to compress only where it gains
    bool may_link = true;
    bool remember_password = true;
};

struct DelegateRule {
    proto::Strings from;
    std::vector<proto::Address> to; ///< the host may be a pattern
    bool sudo = false;
};

/// broker.toml. Immutable once read.
class Settings {
public:
    /// Fails with the file's name and the line.
    static Settings parse(std::string_view text, const std::string& path);

    /// A missing file gives the defaults.
    static Settings load(const std::string& path);

    /// `names` are a route's HostName and all that it was typed as. A section applies if it matches any of
    /// them, and none of its `!` patterns does.
    [[nodiscard]] HostSettings for_names(const proto::Strings& names) const;
    [[nodiscard]] const std::vector<DelegateRule>& rules() const { return rules_; }
    [[nodiscard]] std::vector<DelegateRule> rules_from(const proto::Host& host) const;

    /// How long the daemon stays while it holds nothing.
    [[nodiscard]] std::chrono::seconds exit_after() const { return exit_after_; }

    /// 0 if there is to be no audit log.
    [[nodiscard]] std::uint64_t audit_bytes() const { return has_audit_ ? audit_mib_ << 20 : 0; }

private:
    struct HostSection {
        proto::Strings match;
        std::optional<std::chrono::seconds> idle_timeout;
        std::optional<std::chrono::seconds> max_age;
        std::optional<std::chrono::seconds> expire_after;
        std::optional<std::chrono::seconds> exit_grace;
        std::optional<std::string> password_command;
        std::optional<std::size_t> max_connections;
        std::optional<bool> compression;
        std::optional<bool> remember_password;
        std::optional<bool> may_link;
    };

    std::chrono::seconds idle_timeout_ = HostSettings().idle_timeout;
    std::optional<std::chrono::seconds> expire_after_;
    std::chrono::seconds exit_after_ = std::chrono::minutes(10);
    bool has_audit_ = true;
    std::uint64_t audit_mib_ = 64;
    std::vector<HostSection> hosts_;
    std::vector<DelegateRule> rules_;
};

} // namespace broker
