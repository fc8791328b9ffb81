#pragma once

#include "broker/pool/pooled_connection.hpp"

namespace broker {

/// A caller's place on a connection, which stays open while one is held. It lives on the route's executor,
/// and can outlive the route.
class Lease {
public:
    /// `id` is from the connection's state.
    Lease(std::function<void()> wake_route, std::shared_ptr<PooledConnection> pooled, Id id,
          proto::Keepalive keepalive, bool may_forward);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    [[nodiscard]] Id id() const { return id_; }
    [[nodiscard]] PooledConnection& pooled() const { return *pooled_; }
    [[nodiscard]] Connection& connection() const { return pooled_->connection(); }
    [[nodiscard]] Activity& activity() const { return user_->activity; }
    [[nodiscard]] bool may_forward() const { return may_forward_; }

    /// Applies the caller's keepalive policy; see Connection::keep_alive.
    [[nodiscard]] std::optional<Time> keep_alive() const { return connection().keep_alive(user_->keepalive); }
    Time keep_alive(Channel& channel) const { return connection().keep_alive(user_->keepalive, channel); }
    /// For a lease that serves others, who apply their own.
    void waive_keepalive() { user_->keepalive.interval = 0s; }

    /// Where that gains, for as long as the lease lasts.
    void ask_for_compression() {
        user_->wants_compression = true;
        connection().allow_compression(true);
    }

    /// Another place on the same connection, for forwards that outlast this one's session.
    [[nodiscard]] std::shared_ptr<Lease> for_tunnel() const;

    /// Says whether it serves other sessions, and so will not end by itself.
    void set_serving(bool serving);

    /// For a held session. The callback comes at most once, when it should end.
    void offer_to_yield(std::function<void()> on_reclaim);
    void mark_as_extra() { state().mark_as_extra(); }

    /// The caller has gone, but sshd keeps the slot until the command ends.
    void abandon();

    /// Its caller did not log in for it.
    bool was_held = false;

    void wake_route() const { wake_route_(); }

private:
    [[nodiscard]] LeaseState& state() const { return pooled_->state().leases.at(id_); }
    void enter(LeaseState::Phase phase);

    std::function<void()> wake_route_;
    std::shared_ptr<PooledConnection> pooled_;
    Id id_;
    std::list<ConnectionUser>::iterator user_;
    bool may_forward_;
};

} // namespace broker
