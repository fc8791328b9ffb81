#pragma once

#include "broker/async/job.hpp"
#include "broker/pool/pooled_connection.hpp"
#include "broker/pool/wait_queue.hpp"

namespace broker {

/// A caller's request for a place on a connection.
struct AcquireRequest {
    proto::Target target;
    std::shared_ptr<Prompter> prompter = std::make_shared<NoPrompter>();
    Use use = Use::command;
    std::uint32_t pid = 0;
    /// It was served before and must try again, so it goes to the front of the queue.
    bool returning = false;
    /// It has waited for a silent connection in vain, and wants no more of those.
    bool avoids_silent = false;
    /// For an unattended login beside a connection that is held: that one's key.
    std::string trusted_host_key;
};

/// The connections, queue and secrets of one route. Everything but the constant members and names() is for
/// its executor only. It keeps itself alive for as long as it holds anything.
class Route : public std::enable_shared_from_this<Route> {
public:
    Route(const proto::Target& target, std::shared_ptr<RemoteServer> server, LoginServices& services);

    [[nodiscard]] const Executor& executor() const { return server_->executor; }
    const proto::Address address;
    const std::string via;
    const bool shared;

    /// Notes the name that a caller typed, and what broker.toml says about it. Usable from any thread.
    void introduce(const proto::Host& host, const std::shared_ptr<const Settings>& settings);
    void apply(const std::shared_ptr<const Settings>& settings);
    /// The HostName and the names that callers typed.
    [[nodiscard]] proto::Strings names() const;
    [[nodiscard]] HostSettings settings() const;

    /// Waits its turn, and logs in if no connection fits. Fails as the login does.
    Task<std::shared_ptr<Lease>> acquire(const AcquireRequest& acquisition);

    /// A place on a connection that is already there, for Use::tunnel. Null if none fits.
    std::shared_ptr<Lease> borrow(const proto::Target& caller);

    /// Learns from a refused session. False if the server will never allow one.
    bool refused(PooledConnection& pooled);

    /// The limit, or else that it is no lower than usual.
    [[nodiscard]] bool knows_session_limit(const PooledConnection& pooled) const {
        return limit_of(pooled) != unlimited ||
               pooled.connection().channels().peak_sessions() >= usual_max_sessions;
    }
    void learn_session_limit(std::size_t sessions) { limit_.refused(sessions, sessions, 0, Clock::now()); }

    /// Replaces the idle timeout until logout.
    void hold_for(Duration duration) { hold_ = duration; }

    /// Takes no new callers on connections that can be rebuilt unattended, and says how many others stay.
    std::size_t retire();
    /// Forgets every secret, and keeps a connection only while it is in use.
    void wind_down();
    /// Closes every connection, fails the login under way and the callers behind it, and forgets every
    /// secret. False if there was nothing to end.
    bool close(const std::string& reason);

    /// When each connection was last used that nobody uses or waits for, and that needs no person to rebuild.
    [[nodiscard]] std::vector<Time> dispensable_since() const;
    /// Closes those of them that were last used by then. The secrets stay.
    void evict(Time last_used_by);

    [[nodiscard]] const std::vector<std::shared_ptr<PooledConnection>>& connections() const {
        return pooled_;
    }
    void describe(proto::Status& status, bool whole_commands) const;

private:
    /// The right to log in, which one caller has at a time.
    struct LoginLock {
        Time since = Clock::now();
        Time reaching_since = never;
        Job login;
        std::string cancelled_because;
    };

    struct Waiter {
        const AcquireRequest& acquisition;
        Time since = Clock::now();
        std::vector<std::pair<std::weak_ptr<PooledConnection>, Fit>> fits;
        bool has_candidate = false;
        std::shared_ptr<Lease> lease;
        std::shared_ptr<LoginLock> turn;
        std::optional<proto::Failure> failure;
        Condition served;

        Fit fit(const std::shared_ptr<PooledConnection>& pooled, KnownHostsCache& known_hosts);
    };

    [[nodiscard]] Time connect_deadline(const Waiter& waiter) const;
    Task<LoginResult> log_in_unless_cancelled(const LoginRequest& request, LoginLock& turn);
    Task<std::shared_ptr<PooledConnection>> log_in_as(const AcquireRequest& acquisition,
                                                      std::shared_ptr<LoginLock> turn);
    Task<> grow(std::shared_ptr<Route> self, AcquireRequest acquisition, std::shared_ptr<LoginLock> turn);
    void share_failure(const proto::Failure& failure, const AcquireRequest& failed);
    std::shared_ptr<LoginLock> take_turn();
    std::shared_ptr<Lease> lend(const std::shared_ptr<PooledConnection>& pooled,
                                const AcquireRequest& acquisition, Fit fit);
    RouteState state_for(Waiter& waiter) const;
    bool serve(Waiter& waiter);
    /// Says when a caller will next run out of time.
    Time dispatch();

    void start_upkeep();
    Task<> upkeep(std::shared_ptr<Route> self);
    Time maintain(PooledConnection& pooled, const HostSettings& settings, Time now);
    void forget_secrets();
    void on_closed(PooledConnection& pooled);
    [[nodiscard]] std::size_t limit_of(const PooledConnection& pooled) const;
    [[nodiscard]] bool is_dispensable(const PooledConnection& pooled) const;
    [[nodiscard]] bool is_clogged(const PooledConnection& pooled) const;
    [[nodiscard]] Duration idle_timeout(const HostSettings& settings) const;

    const std::shared_ptr<RemoteServer> server_;
    LoginServices& services_;

    mutable std::mutex introductions_;
    proto::Strings names_;
    std::shared_ptr<const Settings> source_of_settings_;
    HostSettings settings_;

    std::vector<std::shared_ptr<PooledConnection>> pooled_;
    WaitQueue<Waiter*> waiters_;
    std::weak_ptr<LoginLock> turn_;
    std::shared_ptr<SecretStore> secrets_ = std::make_shared<SecretStore>();
    SessionLimit limit_;
    std::optional<Duration> hold_;
    Time last_used_;
    Time no_growth_until_;
    bool multiplexes_ = false; ///< an unknown server has served a second session on one connection
    bool hangs_up_ = false;    ///< it ends a connection with its first session
    bool upkeep_running_ = false;
    Condition changed_;
    Job growth_;
};

} // namespace broker
