#include "broker/log/log.hpp"
#include "broker/pool/route.hpp"

#include <ranges>

/// What `broker restart` carries of a route from one daemon to the next.
namespace broker {
namespace {

proto::Strings jumps_with_secrets(const PooledConnection& pooled) {
    proto::Strings keys;
    proto::Target target = pooled.origin;
    for (const Hop& hop : std::views::reverse(pooled.login.jumps)) {
        target = target.last_jump();
        if (hop.took_typed_secret) {
            keys.push_back(target.route_key());
        }
    }
    return keys;
}

} // namespace

RestartOutlook Route::restart_outlook() const {
    RestartOutlook outlook{first_target_.route_key(), text()};
    if (!shared) {
        return outlook;
    }
    const auto& login = scheduler_->login();
    outlook.can_log_in_alone = last_login_.has_value();
    outlook.is_in_first_login = !last_login_ && login && login->reaching_since == never;
    for (const auto& pooled : connections()) {
        if (state_of(*pooled).in_service()) {
            outlook.needs_person = outlook.needs_person || !pooled->rebuildable();
            std::ranges::copy(jumps_with_secrets(*pooled), std::back_inserter(outlook.jumps_with_secrets));
        }
    }
    return outlook;
}

bool Route::may_need_login() const {
    const auto is_delegating = [](const ConnectionState& state) {
        return state.count_leases([](const LeaseState& lease) { return lease.is_delegating(); }) > 0;
    };
    return scheduler_->has_queue() || scheduler_->login() ||
           std::ranges::any_of(std::views::values(scheduler_->connections()), is_delegating);
}

std::optional<SavedRoute> Route::save() {
    step();
    if (!shared || scheduler_->term().began == never) {
        return std::nullopt;
    }
    SavedRoute saved{.target = last_login_ ? last_login_->target : first_target_,
                     .names = names.all(),
                     .inventory_names = names.in_inventory(),
                     .term = scheduler_->term(),
                     .trusted_key = last_login_ ? last_login_->trusted_key : std::nullopt,
                     .was_connected = reconnecting_};
    for (const auto& pooled : connections()) {
        std::ranges::copy(pooled->masters, std::back_inserter(saved.masters));
    }
    for (const ConnectionState& state : std::views::values(scheduler_->connections())) {
        const Time last_used = state.busy() ? Clock::now() : state.lifetime.last_used();
        saved.term.last_used = std::max(saved.term.last_used, last_used);
        saved.was_connected = saved.was_connected || state.in_service();
    }
    for (const auto& [purpose, password] : secrets_->passwords()) {
        saved.purposes.push_back(purpose);
        saved.secrets.push_back(password);
    }
    for (const auto& [digest, passphrase] : secrets_->passphrases()) {
        saved.keys.push_back({digest, services_.keyring.find(digest) != nullptr});
        saved.secrets.push_back(*passphrase);
    }
    return saved;
}

void Route::restore(const SavedRoute& saved) {
    std::size_t next = 0;
    for (const auto& purpose : saved.purposes) {
        secrets_->remember(purpose, saved.secrets.at(next++));
    }
    for (const auto& key : saved.keys) {
        const auto own = std::make_shared<const Secret>(saved.secrets.at(next++));
        const auto supply = [&] { return own; };
        secrets_->hold_passphrase(key.digest,
                                  key.is_in_keyring ? services_.keyring.obtain(key.digest, supply) : own);
    }
    scheduler_->inherit(saved.term);
    if (saved.trusted_key) {
        last_login_ = {.target = saved.target, .trusted_key = saved.trusted_key};
    }
    keep_maintained();
    if (last_login_ && saved.was_connected) {
        reconnecting_ = true;
        Job(executor(), reconnect(shared_from_this(), saved.masters)).detach();
    }
}

Task<> Route::reconnect(std::shared_ptr<Route> self, proto::Strings masters) {
    const AtExit over([&] { self->reconnecting_ = false; });
    const Time last_used = self->scheduler_->term().last_used;
    self->step(); // which forgets a login that has expired meanwhile
    if (!self->last_login_) {
        co_return;
    }
    AcquireRequest request = *self->last_login_;
    request.use = Use::tunnel;
    try {
        const auto lease = co_await self->acquire(request);
        PooledConnection& pooled = lease->pooled();
        pooled.masters.insert(masters.begin(), masters.end());
        lease->abandon();
        if (pooled.callers_served == 1) {
            self->scheduler().backdate_use(pooled.id, last_used);
        }
    } catch (const proto::Failure& failure) {
        log::info("left the login to ", self->text(), " to the next caller: ", failure.what());
    }
}

} // namespace broker
