#include "broker/pool/lease.hpp"

namespace broker {

Lease::Lease(Owner owner, std::shared_ptr<PooledConnection> pooled, Id id, proto::Keepalive keepalive,
             bool may_forward)
    : owner_(std::move(owner)), pooled_(std::move(pooled)), id_(id),
      user_(pooled_->users.insert(pooled_->users.end(), {.lease = id, .keepalive = keepalive})),
      may_forward_(may_forward) {}

Lease::~Lease() {
    abandon();
    owner_.scheduler->end_lease(pooled_->id, id_);
    pooled_->users.erase(user_);
}

std::shared_ptr<Lease> Lease::for_tunnel() const {
    const Id id = owner_.scheduler->add_lease(pooled_->id, Use::tunnel);
    return std::make_shared<Lease>(owner_, pooled_, id, user_->keepalive, may_forward_);
}

void Lease::set_persistent(bool persistent) {
    if (std::exchange(persistent_, persistent) != persistent) {
        owner_.scheduler->set_persistent(pooled_->id, id_, persistent);
        wake_route();
    }
}

void Lease::offer_to_yield(std::function<void()> on_reclaim) {
    user_->on_reclaim = std::move(on_reclaim);
    owner_.scheduler->set_yielding(pooled_->id, id_);
    wake_route();
}

void Lease::abandon() {
    if (!std::exchange(user_->abandoned, true)) {
        owner_.scheduler->abandon_lease(pooled_->id, id_, Clock::now());
        activity().wait_for(proto::Wait::caller_gone);
        activity().at_password_prompt = false;
    }
    wake_route();
}

} // namespace broker
