#include "broker/pool/lease.hpp"

namespace broker {

using Phase = LeaseState::Phase;

Lease::Lease(std::function<void()> wake_route, std::shared_ptr<PooledConnection> pooled, Id id,
             proto::Keepalive keepalive, bool may_forward)
    : wake_route_(std::move(wake_route)), pooled_(std::move(pooled)), id_(id),
      user_(pooled_->users.insert(pooled_->users.end(), {.lease = id, .keepalive = keepalive})),
      may_forward_(may_forward) {}

Lease::~Lease() {
    abandon();
    pooled_->state().leases.erase(id_);
    pooled_->users.erase(user_);
}

std::shared_ptr<Lease> Lease::for_tunnel() const {
    const Id id = pooled_->state().add_lease(Use::tunnel);
    auto tunnel = std::make_shared<Lease>(wake_route_, pooled_, id, user_->keepalive, may_forward_);
    tunnel->activity().pid = activity().pid;
    tunnel->activity().subject = activity().subject;
    return tunnel;
}

void Lease::enter(Phase phase) {
    if (state().has_caller() && state().phase() != phase) {
        state().enter(phase, Clock::now());
        wake_route();
    }
}

void Lease::set_serving(bool serving) {
    enter(serving ? Phase::serving : Phase::working);
}

void Lease::offer_to_yield(std::function<void()> on_reclaim) {
    user_->on_reclaim = std::move(on_reclaim);
    enter(Phase::held);
}

void Lease::abandon() {
    if (state().has_caller()) {
        pooled_->state().abandon_lease(id_, Clock::now());
        activity().wait_for(proto::Wait::caller_gone);
        activity().at_password_prompt = false;
    }
    wake_route();
}

} // namespace broker
