#pragma once

#include "proto/frame.hpp"
#include "proto/target.hpp"

/// The messages by which a program has one rsync carried. docs/protocol.md gives their order.
namespace proto {

/// Asks whether a `[[delegate]]` rule lets the source reach the target.
struct RuleQuery {
    static constexpr FrameType type = FrameType::rule_query;
    Host source;
    Target target;
    static auto fields(auto& self) { return std::tie(self.source, self.target); }
};

struct RuleAnswer {
    static constexpr FrameType type = FrameType::done;
    bool covered = false;
    static auto fields(auto& self) { return std::tie(self.covered); }
};

/// Which way the files go, as the source sees it.
enum class Direction : std::uint8_t { push, pull };

/// Asks for a grant, which is good for one transfer and lasts until the client ends its input.
struct GrantRequest {
    static constexpr FrameType type = FrameType::grant;
    std::optional<Target> source; ///< none if rsync runs on the controller
    Target target;
    Direction direction = Direction::push;
    std::string path;    ///< on the target
    std::string program; ///< likewise, such as `sudo -u root rsync`
    Strings options;     ///< all of rsync's, which fix those that the source may send
    /// What the user calls sudo's password there. If it is set, the daemon asks for that password.
    std::string sudo_password_name;
    bool as_other_user = false; ///< rsync runs on the source as neither root nor the login user
    static auto fields(auto& self) {
        return std::tie(self.source, self.target, self.direction, self.path, self.program, self.options,
                        self.sudo_password_name, self.as_other_user);
    }
};

struct Granted {
    static constexpr FrameType type = FrameType::granted;
    /// A word to put before the program in a command for the source, which thereby gets the grant. With no
    /// source, it is the program that the local rsync must ask for.
    std::string placeholder;
    /// What that command must give to `sshpass` as the password.
    std::string key;
    static auto fields(auto& self) { return std::tie(self.placeholder, self.key); }
};

struct GrantEnded {
    static constexpr FrameType type = FrameType::done;
    std::string obstacle; ///< why the command was not sent, if the source could not take the grant
    static auto fields(auto& self) { return std::tie(self.obstacle); }
};

} // namespace proto
