#pragma once

#include "broker/async/clock.hpp"

#include <cstdint>
#include <string_view>

namespace broker {

constexpr std::size_t unlimited = SIZE_MAX;
/// sshd's default MaxSessions.
constexpr std::size_t usual_max_sessions = 10;

enum class ServerKind : std::uint8_t {
    many_sessions, ///< OpenSSH, and Dropbear since 2025
    /// Older Dropbear closes a session whose command is still on its way whenever another command ends.
    one_session,
    unknown, ///< perhaps an appliance, which may hang up at a second session
};

ServerKind kind_of_server(std::string_view version);

/// The sessions of one connection, as the server has answered for them.
struct SessionCounts {
    std::size_t open = 0;
    std::size_t peak = 0;
    std::size_t closed = 0;
};

/// What a route has learnt about how many sessions its server takes on one connection.
///
/// sshd frees a session a moment after its close, so refusals also come below MaxSessions, and the most that
/// it was ever seen to allow is the better guess. That can be low too, so it is forgotten after a while.
class SessionLimits {
public:
    static constexpr Duration memory = 5min;
    /// So many refusals in a row can no longer be put down to closes.
    static constexpr std::size_t decisive_refusals = 4;

    /// Caution costs further connections, so it is only for those that can be rebuilt unattended.
    [[nodiscard]] std::size_t limit_for(ServerKind kind, bool rebuildable, Time now) const;

    void note_refusal(const SessionCounts& counts, std::size_t in_a_row, Time now);
    /// An unknown server that has served two sessions on one connection is no such appliance.
    void note_counts(const SessionCounts& counts) {
        reuses_connections_ = reuses_connections_ || counts.closed >= 2;
        hangs_up_ = hangs_up_ && counts.closed < 2;
    }
    /// The server ends a connection, or takes no more on it, after the first session.
    void note_hang_up() { hangs_up_ = true; }

    [[nodiscard]] bool reuses_connections() const { return reuses_connections_; }
    [[nodiscard]] bool hangs_up() const { return hangs_up_; }

private:
    [[nodiscard]] std::size_t learnt_limit(Time now) const {
        return now < learnt_at_ + memory ? limit_ : unlimited;
    }

    std::size_t limit_ = unlimited;
    Time learnt_at_;
    bool reuses_connections_ = false;
    bool hangs_up_ = false;
};

} // namespace broker
