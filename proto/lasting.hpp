#pragma once

#include "proto/base/failure.hpp"
#include "proto/frame.hpp"

/// The messages that every version reads alike, so that any client can stop or replace any daemon. Their
/// numbers and fields never change. docs/development/protocol.md says how they are used.
namespace proto {

struct Hello {
    static constexpr FrameType type = FrameType::hello;
    std::uint32_t version = protocol_version;
    std::uint32_t verbosity = 0; ///< how many `-v`
    static auto fields(auto& self) { return std::tie(self.version, self.verbosity); }
};

/// Sent before the daemon acts on a request. Until it arrives, the client may safely start over.
struct Welcome {
    static constexpr FrameType type = FrameType::welcome;
    std::uint32_t version = protocol_version;
    std::string release;
    std::uint32_t pid = 0; ///< which the socket cannot tell, if systemd made it
    static auto fields(auto& self) { return std::tie(self.version, self.release, self.pid); }
};

struct Stop {
    static constexpr FrameType type = FrameType::stop;
    bool force = false;
    static auto fields(auto& self) { return std::tie(self.force); }
};

struct Stopping {
    static constexpr FrameType type = FrameType::done;
    std::uint32_t other_clients = 0;
    static auto fields(auto& self) { return std::tie(self.other_clients); }
};

struct Restart {
    static constexpr FrameType type = FrameType::restart;
    bool force = false;
    static auto fields(auto& self) { return std::tie(self.force); }
};

struct Restarted {
    static constexpr FrameType type = FrameType::done;
    std::uint32_t other_clients = 0; ///< which stay with the old daemon
    std::string exe;
    std::uint32_t pid = 0;
    std::string release;
    std::uint32_t logins = 0;
    Strings lost;      ///< the routes that a person must log in to again
    Strings connected; ///< those that the successor logs in to again by itself
    static auto fields(auto& self) {
        return std::tie(self.other_clients, self.exe, self.pid, self.release, self.logins, self.lost,
                        self.connected);
    }
};

/// The answer to a `restart` that cannot be, and to any other request from a client of another version.
struct Refused {
    static constexpr FrameType type = FrameType::refused;
    Cause cause = Cause::other;
    std::string reason;
    static auto fields(auto& self) { return std::tie(self.cause, self.reason); }
};

constexpr bool is_lasting(FrameType request) {
    return request == FrameType::stop || request == FrameType::restart;
}

} // namespace proto
