#pragma once

#include "broker/pool/forgetting.hpp"
#include "broker/pool/lease.hpp"
#include "broker/pool/route_login.hpp"
#include "broker/pool/route_names.hpp"
#include "broker/pool/running_login.hpp"
#include "broker/pool/scheduler.hpp"

namespace broker {

/// One way to one account. It owns the connections, tells its Scheduler what happens, and does what that
/// decides. Everything but the constant members, `names` and wake() is for its executor only.
/// It keeps itself alive for as long as it holds anything.
class Route : public std::enable_shared_from_this<Route> {
public:
    Route(const proto::Target& target, std::uint64_t serial, std::shared_ptr<RemoteServer> server,
          LoginServices& services);

    const std::uint64_t number; ///< by which a client can name it; 0 for a private one
    const proto::Target first_target;
    const proto::Address address;
    const std::string via;
    const bool shared;
    RouteNames names;
    RouteLogin login;
    Forgetting forgetting;
    bool is_reconnecting = false;        ///< after a restart
    std::uint32_t outdated_in_a_row = 0; ///< how many callers have found its login no longer current

    [[nodiscard]] std::string text() const { return proto::route_text(address, via); }

    /// Under the inventory's name for it, if it has just one, even if this caller did not use that. For any
    /// thread.
    [[nodiscard]] audit::Subject subject_for(const proto::Target& target, audit::Origin origin) const;

    [[nodiscard]] const Executor& executor() const { return server_->executor; }
    /// Has it look at its settings again.
    void wake() const { post(executor(), changed_.waker()); }

    /// Waits its turn, and logs in if no connection fits. Fails as the login does.
    Task<std::shared_ptr<Lease>> acquire(const AcquireRequest& request);

    /// A place on a connection that is already there. Null if none fits, or has a slot that nobody waits for.
    Task<std::shared_ptr<Lease>> borrow(AcquireRequest request, std::string control_path);

    /// Those that `-O` may use: its master's own first, even if retired, and then the ones in service.
    [[nodiscard]] std::vector<std::shared_ptr<PooledConnection>>
    connections_for(const std::string& control_path) const;

    /// What it is told takes effect on the executor's next turn.
    Scheduler& scheduler();
    /// Has it take effect at once.
    Scheduler::Plan step();
    /// Takes a step whenever one is due, until the route holds nothing.
    void keep_maintained();

    /// Ends every connection, login and wait at once, and forgets every secret. False if there was none.
    bool close(const std::string& reason);

    /// In the queue, or logging in.
    [[nodiscard]] bool has_waiting_callers() const { return !waiters_.empty() || !running_logins_.empty(); }

    /// The open ones.
    [[nodiscard]] std::vector<std::shared_ptr<PooledConnection>> connections() const;
    /// Of a caller that is in the scheduler's queue.
    [[nodiscard]] const AcquireRequest& request_of(Id caller) const { return waiters_.at(caller)->request; }

private:
    /// A caller in acquire().
    struct Waiter {
        const AcquireRequest& request;
        const CallerFacts& facts;
        std::map<Id, Fit> fits;
        std::shared_ptr<Lease> lease;
        std::optional<action::LogIn> must_log_in;
        std::optional<proto::Failure> failure;
        Condition served;
    };

    Task<> learn_about(const AcquireRequest& request, CallerFacts& facts);
    [[nodiscard]] std::shared_ptr<PooledConnection> needing_more(const proto::Target& caller,
                                                                 const CallerFacts& facts) const;
    /// Null if it must queue again, as when a connection has come that it must first learn about.
    Task<std::shared_ptr<Lease>> take_turn(const AcquireRequest& request, const CallerFacts& facts);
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
    /// Null if the login would have taken a prompt, and the order allows none. Growth has no order.
    Task<std::shared_ptr<PooledConnection>> log_in_as(const AcquireRequest& request, std::string listed_keys,
                                                      std::optional<action::LogIn> order);
    Task<LoginResult> log_in_unless_cancelled(const LoginRequest& request, std::optional<Id> caller);
    std::shared_ptr<PooledConnection> adopt(LoginResult result, const proto::Target& target,
                                            std::optional<Id> caller);
    [[nodiscard]] bool extends_earlier_login(const proto::Target& target);
    void retire_orphans();
    static Task<> grow(std::shared_ptr<Route> self, AcquireRequest request, std::string listed_keys);
    static Task<> maintain(std::shared_ptr<Route> self);

    const std::shared_ptr<RemoteServer> server_;
    KnownHostsCache& known_hosts_;
    Scheduler scheduler_;
    std::map<Id, std::shared_ptr<PooledConnection>> connections_;
    std::map<Id, Waiter*> waiters_;
    std::map<std::optional<Id>, RunningLogin> running_logins_; ///< by caller
    std::optional<proto::Failure> last_login_failure_;
    std::string closed_because_ = "no longer needed";
    bool maintained_ = false;
    Condition changed_;
};

} // namespace broker
