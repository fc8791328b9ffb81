#pragma once

#include "broker/async/clock.hpp"
#include "broker/settings/settings.hpp"

/// The pool's decisions, from state and time to an action. Route performs them.
namespace broker {

/// What a caller wants a connection for.
enum class Use : std::uint8_t {
    command,    ///< a session
    delegating, ///< a session whose command may need further sessions for a delegated transfer
    transfer,   ///< such a further session, which must never wait for the commands that wait for it
    tunnel,     ///< forwards and jumps, which MaxSessions does not count
};

constexpr std::size_t unlimited = SIZE_MAX;
constexpr std::size_t usual_max_sessions = 10;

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
    std::size_t delegating = 0; ///< running
    std::size_t transient = 0;  ///< sessions that will end without needing another
    bool knows_session_limit = false;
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

/// What a server's refusals say about its MaxSessions.
///
/// sshd frees a session a moment after its close, so refusals also come below the limit, and the most that
/// it was ever seen to allow is the better guess. That can be low too, so it is forgotten after a while.
class SessionLimit {
public:
    static constexpr Duration memory = 5min;
    /// Refusals in a row, after which closes can no longer be the reason.
    static constexpr std::size_t timeout = 4;

    void refused(std::size_t open, std::size_t peak, std::size_t in_a_row, Time now);
    [[nodiscard]] std::size_t value(Time now) const { return now < learnt_ + memory ? limit_ : unlimited; }

private:
    std::size_t limit_ = unlimited;
    Time learnt_;
};

struct Lifetime {
    Time opened;
    Time last_used;
    bool busy = false;
    bool retired = false;
};

struct ExpiryDecision {
    enum class Action : std::uint8_t { keep, retire, close };
    Action action;
    Time review = never; ///< when time alone will change it
};

ExpiryDecision decide_expiry(const Lifetime& connection, Duration idle_timeout,
                             std::optional<Duration> max_age, Time now);

} // namespace broker
