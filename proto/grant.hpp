#pragma once

#include "proto/messages.hpp"

/// The messages by which a program has one rsync carried. docs/development/protocol.md gives their order.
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
    SourceSide source_side;
    static auto fields(auto& self) {
        return std::tie(self.source, self.target, self.direction, self.path, self.program, self.options,
                        self.sudo_password_name, self.source_side);
    }
};

struct Granted {
    static constexpr FrameType type = FrameType::granted;
    /// What the source's rsync must be given as `--rsh`. With no source, it is the local rsync's
    /// `--rsync-path`.
    std::string word;
    static auto fields(auto& self) { return std::tie(self.word); }
};

struct GrantEnded {
    static constexpr FrameType type = FrameType::done;
    std::string loss; ///< why the copy failed, or how far it had come if it has not ended
    std::string note; ///< why its bytes crossed the controller, if that is news
    static auto fields(auto& self) { return std::tie(self.loss, self.note); }
};

} // namespace proto
