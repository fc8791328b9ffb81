#pragma once

#include "broker/pool/session_limits.hpp"

#include <algorithm>
#include <vector>

/// Where one caller goes, given how a route looks to it.
namespace broker {

/// What a caller wants a connection for.
enum class Use : std::uint8_t {
    command,    ///< a session
    delegating, ///< a session whose command may need further sessions for a delegated transfer
    transfer,   ///< such a further session, which must never wait for the commands that wait for it
    tunnel,     ///< forwards and jumps, which MaxSessions does not count
};

/// One connection, as it looks to one caller.
struct Candidate {
    bool fits = false;  ///< it may serve this caller, and is neither retired nor silent
    bool counts = true; ///< towards max_connections
    bool rebuildable = true;
    bool idle = false;
    std::size_t sessions = 0;
    std::size_t limit = unlimited;
};

struct RouteState {
    std::vector<Candidate> connections;
    std::size_t max_connections = 8;
    bool logging_in = false;
    bool may_grow = true;
    bool prefers_to_queue = false;   ///< the caller wants another connection only if no slot will come
    std::size_t sessions_needed = 1; ///< by the caller, if it is delegating
    std::size_t delegating = 0;      ///< running commands of that kind
    std::size_t transient = 0;       ///< sessions that will end without needing another
    bool knows_session_limit = false;

    [[nodiscard]] bool has_fitting() const { return std::ranges::any_of(connections, &Candidate::fits); }
};

struct Decision {
    enum class Action : std::uint8_t {
        use,     ///< `connection`
        log_in,  ///< as this caller
        replace, ///< close `connection`, which is idle, and log in as this caller
        grow,    ///< add one like `connection`, unattended, and wait
        wait,
        refuse, ///< no slot can ever come free
    };
    Action action;
    std::size_t connection = 0;

    bool operator==(const Decision&) const = default;
};

Decision decide(const RouteState& route, Use use);

} // namespace broker
