#pragma once

#include "broker/async/job.hpp"
#include "broker/pool/lease.hpp"
#include "broker/pool/route_names.hpp"
#include "broker/pool/saved_route.hpp"

namespace broker {

/// A caller's request for a place on a connection.
struct AcquireRequest {
    proto::Target target;
    std::shared_ptr<Prompter> prompter = std::make_shared<NoPrompter>();
    Use use = Use::command;
    std::uint32_t pid = 0;
    bool reports_queue = false; ///< see proto::Run
    bool returning = false;     ///< see WaitingCaller
    bool avoids_silent = false; ///< likewise
    std::optional<TrustedKey> trusted_key;
    std::optional<std::chrono::seconds> expires; ///< the login, counted from when the caller is served
};

/// One way to one account. It owns the connections and secrets, tells its Scheduler what happens, and does
/// what that decides. Everything but the constant members, `names` and wake() is for its executor only.
/// It keeps itself alive for as long as it holds anything.
class Route : public std::enable_shared_from_this<Route> {
public:
    Route(const proto::Target& target, std::shared_ptr<RemoteServer> server, LoginServices& services);

    const proto::Address address;
    const std::string via;
    const bool shared;
    RouteNames names;

    [[nodiscard]] std::string text() const { return proto::route_text(address, via); }

    [[nodiscard]] const Executor& executor() const { return server_->executor; }
    /// Has it look at its settings again.
    void wake() const { post(executor(), changed_.waker()); }

    /// Waits its turn, and logs in if no connection fits. Fails as the login does.
    Task<std::shared_ptr<Lease>> acquire(const AcquireRequest& request);

    /// A place on a connection that is already there, for Use::tunnel. Null if none fits.
    Task<std::shared_ptr<Lease>> borrow(AcquireRequest request, std::string control_path);

    /// Those that `-O` may use: its master's own first, even if retired, and then the ones in service.
    [[nodiscard]] std::vector<std::shared_ptr<PooledConnection>>
    connections_for(const std::string& control_path) const;

    /// sshd decides that at login, and then refuses every command on the connection, whatever changes.
    void on_password_expired(const PooledConnection& pooled, bool may_be_changed);

    /// For reports and orders, which take effect on the executor's next turn.
    Scheduler& scheduler();

    /// Ends every connection, login and wait at once, and forgets every secret. False if there was none.
    bool close(const std::string& reason);
    /// Closes the dispensable connections that were last used by then, at once.
    void evict(Time last_used_by);

    /// How to repeat its latest login with nobody present, for as long as it keeps its secrets.
    [[nodiscard]] const std::optional<AcquireRequest>& last_login() const { return last_login_; }

    /// The open ones.
    [[nodiscard]] std::vector<std::shared_ptr<PooledConnection>> connections() const;
    [[nodiscard]] const ConnectionState& state_of(const PooledConnection& pooled) const;

    /// Until its login expires, if it ever does.
    [[nodiscard]] std::optional<std::chrono::seconds> time_left() const;
    void describe(proto::Status& status, bool whole_commands) const;

    [[nodiscard]] RestartOutlook restart_outlook() const;
    /// A caller is waiting or logging in, or a command is running that may yet start a copy to another host.
    [[nodiscard]] bool may_need_login() const;
    /// Nothing if it has no login to pass on.
    std::optional<SavedRoute> save();
    /// For a new route, before the executors run. It logs in again if the saved one was connected.
    void restore(const SavedRoute& saved);

private:
    /// A caller in acquire().
    struct Waiter {
        const AcquireRequest& request;
        const CallerFacts& facts;
        std::map<Id, Fit> fits;
        std::shared_ptr<Lease> lease;
        bool must_log_in = false;
        std::optional<proto::Failure> failure;
        Condition served;
    };

    Task<> learn_about(const AcquireRequest& request, CallerFacts& facts);
    [[nodiscard]] std::shared_ptr<PooledConnection> needing_more(const proto::Target& caller,
                                                                 const CallerFacts& facts) const;
    /// Null if a connection has come that it must first learn about.
    Task<std::shared_ptr<Lease>> take_turn(const AcquireRequest& request, const CallerFacts& facts);
    void observe_connections();
    /// Lets the scheduler decide, and performs its actions.
    Scheduler::Plan step();
    void perform(const action::Lend& loan);
    void perform(const action::LogIn& log_in);
    void perform(const action::Grow& grow);
    void perform(const action::CancelLogin& cancel);
    void perform(const action::Fail& fail);
    void perform(const action::Close& close);
    void perform(const action::ForgetSecrets& forget);
    void perform(const action::Expire& expire);
    void perform(const action::Reclaim& reclaim);

    Fit fit_of(Waiter& waiter, Id connection);
    std::shared_ptr<Lease> lend(Id connection, Id lease, const AcquireRequest& request, Fit fit);
    Task<Id> log_in_as(const AcquireRequest& request, std::string listed_keys);
    Task<LoginResult> log_in_unless_cancelled(const LoginRequest& request);
    void retire_orphans();
    static Task<> grow(std::shared_ptr<Route> self, AcquireRequest request, std::string listed_keys);
    static Task<> reconnect(std::shared_ptr<Route> self, proto::Strings masters);
    void keep_maintained();
    static Task<> maintain(std::shared_ptr<Route> self);
    Time refill_spares(PooledConnection& pooled);

    const proto::Target first_target_;
    const std::shared_ptr<RemoteServer> server_;
    LoginServices& services_;
    const std::shared_ptr<Scheduler> scheduler_ = std::make_shared<Scheduler>();
    std::map<Id, std::shared_ptr<PooledConnection>> connections_;
    std::map<Id, Waiter*> waiters_;
    std::shared_ptr<SecretStore> secrets_ = std::make_shared<SecretStore>();
    Job login_;
    std::weak_ptr<JumpPrompter> jump_prompter_;
    std::optional<AcquireRequest> last_login_;
    std::optional<proto::Failure> last_login_failure_;
    std::string closed_because_ = "no longer needed";
    bool reconnecting_ = false; ///< after a restart
    bool maintained_ = false;
    Condition changed_;
};

} // namespace broker
