#include "broker/pool/session_limits.hpp"

#include "proto/base/text.hpp"

namespace broker {

ServerKind kind_of_server(std::string_view version) {
    if (version.starts_with("SSH-2.0-dropbear") && version < "SSH-2.0-dropbear_2025") {
        return ServerKind::one_session;
    }
    const bool well_known = proto::contains(version, "OpenSSH") || proto::contains(version, "dropbear");
    return well_known ? ServerKind::many_sessions : ServerKind::unknown;
}

std::size_t SessionLimits::limit_for(ServerKind kind, bool rebuildable, Time now) const {
    const bool doubtful =
        kind == ServerKind::one_session || (kind == ServerKind::unknown && !reuses_connections_);
    return hangs_up_ || (doubtful && rebuildable) ? 1 : learnt_limit(now);
}

void SessionLimits::note_refusal(const SessionCounts& counts, std::size_t in_a_row, Time now) {
    const std::size_t guess =
        in_a_row >= decisive_refusals ? counts.open : std::min(learnt_limit(now), counts.peak);
    limit_ = std::max<std::size_t>(1, guess);
    learnt_at_ = now;
}

} // namespace broker
