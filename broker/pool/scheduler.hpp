#pragma once

#include "broker/pool/connection_state.hpp"
#include "broker/pool/login_term.hpp"
#include "broker/pool/wait_queue.hpp"
#include "broker/settings/settings.hpp"
#include "proto/base/failure.hpp"

#include <list>
#include <set>
#include <variant>

namespace broker {

/// What the scheduler asks its route to do.
namespace action {

struct Lend {
    Id caller;
    Id connection;
    Id lease;
};
/// The caller is out of the queue, and logs in itself.
struct LogIn {
    Id caller;
    bool may_prompt = true; ///< if not, and it would have to, the caller comes back to the queue
};
/// Log in unattended, as that connection did.
struct Grow {
    Id model;
    Id caller; ///< who stays in the queue
};
struct CancelLogin {
    std::optional<Id> caller; ///< none for Grow
};
struct Fail {
    enum class Why : std::uint8_t { timed_out, no_slot, login_failed, route_closed };
    Id caller;
    Why why;
};
struct Close {
    enum class Why : std::uint8_t { idle, retired, evicted, route_closed };
    Id connection;
    Why why;
};
struct ForgetSecrets {};
/// Comes before the ForgetSecrets of a login whose time is up.
struct Expire {};
/// Ask a held session to end.
struct Reclaim {
    Id connection;
    Id lease;
};

} // namespace action

using Action = std::variant<action::Lend, action::LogIn, action::Grow, action::CancelLogin, action::Fail,
                            action::Close, action::ForgetSecrets, action::Expire, action::Reclaim>;

/// How hard a caller would try to reach the server.
struct ConnectEffort {
    Duration timeout = 60s;
    std::uint32_t attempts = 1;
    proto::Family family = proto::Family::any;

    [[nodiscard]] bool exceeds(const ConnectEffort& other) const {
        return timeout > other.timeout || attempts > other.attempts || family != other.family;
    }
};

struct WaitingCaller {
    Use use = Use::command;
    /// At once, by a delegating command: its own, and those that it will ask for.
    std::size_t sessions_needed = 1;
    /// Equal for callers that the same connections fit.
    std::string needs;
    ConnectEffort effort;
    /// It was served before and must try again, so it goes to the front.
    bool returning = false;
    /// It has waited for a silent connection in vain, and wants no more of those.
    bool avoids_silent = false;
    /// See proto::Target.
    bool prefers_to_queue = false;
    /// Its login might put a question to a person.
    bool could_prompt = true;
};

/// Every decision about one route: who is served next, who logs in, and when a connection or a secret goes.
/// It does no I/O and reads no clock. Its owner reports events, here and to each ConnectionState, then calls
/// step() and performs the actions.
class Scheduler {
public:
    /// What only the owner knows.
    struct Surroundings {
        HostSettings settings;
        bool holds_secrets = false;
        std::function<bool(Id caller, Id connection)> fits;
    };

    struct Plan {
        std::vector<Action> actions;
        Time review = never; ///< when time alone will call for another step
        bool holds_nothing = false;
    };

    struct Login {
        std::optional<Id> caller; ///< none for action::Grow
        ConnectEffort effort;
        Time since;
        Time reaching_since = never; ///< the wait for the server itself, which ConnectTimeout bounds
        Time asking_since = never;   ///< a question that has had no answer yet
        bool cancelled = false;
        /// It has stood at a prompt, and other logins no longer wait for it.
        bool is_aside = false;

        void set_reaching(bool reaching, Time now) {
            reaching_since = reaching ? std::min(reaching_since, now) : never;
        }
        /// A person was answering a jump host until then, which no ConnectTimeout counts.
        void prompted_until(Time time) { reaching_since = std::max(reaching_since, time); }
    };

    struct Queued {
        Id caller;
        Time since;
        bool waits_for_login;
    };

    Plan step(const Surroundings& around, Time now);

    // Callers. One that has been served or failed may still be said to leave.
    Id caller_arrived(const WaitingCaller& caller, Time now);
    void caller_left(Id caller);

    // Logins, each named by its caller.
    std::shared_ptr<ConnectionState> login_succeeded(std::optional<Id> caller, ServerKind kind,
                                                     bool rebuildable, Time now);
    void login_failed(std::optional<Id> caller, proto::Cause cause, Time now);

    // Orders.
    /// Goes on with the login of an earlier daemon's route.
    void inherit(const LoginTerm& term);
    /// Retires the connections that can be rebuilt, except `spared`, and says how many cannot. Held sessions
    /// end on all.
    std::size_t retire_all(const std::vector<Id>& spared = {});
    /// From now on no secret is kept, and a connection only while it is in use.
    void wind_down();
    /// Ends every connection, login and wait, and forgets the secrets.
    void close_all();
    /// Closes the dispensable connections that were last used by then, unless a caller is waiting.
    void evict(Time last_used_by);

    /// At most one of them is not aside.
    [[nodiscard]] const std::list<Login>& logins() const { return logins_; }
    Login& login_of(std::optional<Id> caller);
    LoginTerm& term() { return term_; }

    [[nodiscard]] bool has_queue() const { return !queue_.empty(); }
    [[nodiscard]] std::vector<Queued> queued() const;
    /// False for one that waits for a login, or is out of the queue.
    [[nodiscard]] bool waits_for_slot(Id caller) const;

private:
    struct Waiter {
        Id id;
        WaitingCaller caller;
        Time since;
        bool has_candidate = false; ///< kept up to date for the first of each group
    };

    void drop_closed(Time now);
    void expire(bool holds_secrets);
    void retire_due(const HostSettings& settings, Time now);
    void share_failure(const Surroundings& around, Time now);
    Time serve_queue(const Surroundings& around, Time now);
    bool serve(Waiter& waiter, const Surroundings& around, Time now);
    [[nodiscard]] RouteState view_for(const Waiter& waiter, const Surroundings& around, Time now) const;
    [[nodiscard]] bool waits_for_login(const WaitQueue<Waiter>::Group& group) const;
    [[nodiscard]] Time connect_deadline(const Waiter& waiter) const;
    Time close_due(const HostSettings& settings, Time now);
    void close(ConnectionState& connection, action::Close::Why why);
    bool reclaims_extras(const RouteState& view, Time now);
    bool reclaims_slot_for(const Waiter& waiter, const RouteState& view, Time now);
    void reclaim(ConnectionState& connection, Id lease, Time now);
    void reclaim_due(Time now);
    [[nodiscard]] const Login* current_login() const;
    [[nodiscard]] bool waits_for_prompt(const Waiter& waiter, Time now) const;
    void start_login(const Waiter& waiter, Time now);
    void cancel(Login& login);
    void end_login(std::optional<Id> caller);
    void end_term();
    void forget_secrets();
    [[nodiscard]] Duration idle_timeout(const HostSettings& settings) const;

    Id next_id_ = 1;
    std::vector<std::shared_ptr<ConnectionState>> connections_;
    WaitQueue<Waiter> queue_;
    std::map<Id, WaitQueue<Waiter>::Ticket> tickets_;
    std::list<Login> logins_;
    /// The needs of callers that have tried to log in without a prompt, while another stood at one.
    std::set<std::string> tried_without_prompt_;
    std::optional<ConnectEffort> unreachable_with_; ///< a failure that the queue has yet to hear of
    std::shared_ptr<SessionLimits> limits_ = std::make_shared<SessionLimits>();
    LoginTerm term_;
    bool awaits_first_login_ = false; ///< for an inherited term, which lasts although nothing is held yet
    Time last_served_;                ///< when a caller last got a place
    Time no_growth_until_;
    bool winding_down_ = false;
    bool reclaims_all_ = false;
    std::vector<Action> actions_;
};

} // namespace broker
