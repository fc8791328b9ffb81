#pragma once

#include "broker/connect/login.hpp"
#include "broker/pool/activity.hpp"
#include "broker/pool/caller_facts.hpp"
#include "broker/pool/connection_state.hpp"
#include "broker/pool/fit.hpp"
#include "broker/pool/spares.hpp"

#include <set>
#include <typeindex>

namespace broker {

/// What a connection must know about each of its users.
struct ConnectionUser {
    Id lease;
    Activity activity;
    proto::Keepalive keepalive;
    std::function<void()> on_reclaim;
    bool wants_compression = false;
};

/// A connection in the pool, and how it was made. The decisions about it are the Scheduler's.
class PooledConnection {
public:
    PooledConnection(std::shared_ptr<ConnectionState> state, LoginResult result, proto::Target target)
        : login(std::move(result)), origin(std::move(target)), state_(std::move(state)) {}

    [[nodiscard]] ConnectionState& state() const { return *state_; }
    /// Brings that up to date.
    void observe() const;

    [[nodiscard]] Connection& connection() const { return *login.connection; }
    [[nodiscard]] bool rebuildable() const { return !login.credentials.needs_person; }

    /// Its jump hosts, nearest first, and then its own.
    [[nodiscard]] std::vector<Hop> hops() const;

    [[nodiscard]] Fit fit(const proto::Target& caller, const CallerFacts& facts,
                          KnownHostsCache& known_hosts) const;

    /// Whether fit() would have to say no for want of a fact.
    [[nodiscard]] bool needs_more(const proto::Target& caller, const CallerFacts& facts) const;
    /// Asks the caller's client for those. Fails as its KnownHostsCommand does.
    Task<> learn(const proto::Target& caller, Prompter& client, CallerFacts& facts,
                 KnownHostsCache& known_hosts) const;

    /// Adds the host key to the caller's known_hosts, as a login of its own would have. Fails if it cannot.
    void record_host_key(const proto::Host& caller, KnownHostsCache& known_hosts) const;

    /// Applies its own keepalive policy and its users', and closes it once all have given up. Renews keys
    /// that are due. Says when to call again.
    Time keep_alive();

    /// Opens sessions in advance where there is room. `wake` is called when it should be called again, and so
    /// is the time that it gives.
    Time refill_spares(const std::function<void()>& wake);

    /// State that a higher layer keeps for as long as the connection lasts, such as its forwards. One of each
    /// type is made on first use.
    template <class State>
    State& attached() {
        auto& slot = attachments_[typeid(State)];
        if (!slot) {
            slot = std::make_shared<State>();
        }
        return *std::static_pointer_cast<State>(slot);
    }

    /// Whether another master's socket, which still exists, stands for it.
    [[nodiscard]] bool has_master_besides(const std::string& control_path) const;

    /// Fails if a logout or a stop closed it. Whoever was about to use it must then not log in again.
    void check_not_dismissed() const;

    /// Marks it silent if it stays quiet when asked. For while callers wait for its users to finish.
    void check_life(Time now);

    /// Lets go of what holds leases on it, once it has closed.
    void on_closed();

    const LoginResult login;
    const proto::Target origin;
    Spares spares;
    std::list<ConnectionUser> users;
    std::set<std::string> masters; ///< the control paths of the masters that it has served
    Time login_began;
    std::optional<Time> newer_login; ///< on its route, while this connection was silent
    /// For what would keep it open, and its forwards in the way, after a newer login has replaced it.
    std::function<void()> on_outdated = [] {};
    std::uint64_t callers_served = 0;
    bool is_in_doubt = false; ///< the next caller must hear from the server first
    bool has_run_command = false;
    bool has_stood_for_new_login = false; ///< it has served a caller that wants a current one
    bool dismissed = false;

private:
    [[nodiscard]] std::vector<CallerFacts::Question> questions_for(const proto::Target& caller) const;
    [[nodiscard]] proto::Keepalive own_keepalive() const;

    const std::shared_ptr<ConnectionState> state_;
    std::map<std::type_index, std::shared_ptr<void>> attachments_;
    Time life_checked_;
};

} // namespace broker
