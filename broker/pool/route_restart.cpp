#include "broker/log/log.hpp"
#include "broker/pool/route.hpp"

#include <ranges>

/// What `broker restart` carries of a route from one daemon to the next.
namespace broker {
namespace {

Task<> log_in_again(std::shared_ptr<Route> route, AcquireRequest request) {
    request.use = Use::tunnel;
    try {
        co_await route->acquire(request);
    } catch (const proto::Failure& failure) {
        log::info("left the login to ", route->text(), " to the next caller: ", failure.what());
    }
}

} // namespace

bool Route::needs_person() const {
    return shared &&
           std::ranges::any_of(std::views::values(scheduler_->connections()),
                               [](const auto& state) { return state.in_service() && !state.rebuildable; });
}

bool Route::is_delegating() const {
    return std::ranges::any_of(std::views::values(scheduler_->connections()), [](const auto& state) {
        return state.count_leases([](const LeaseState& lease) { return lease.is_delegating(); }) > 0;
    });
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
                     .trusted_key = last_login_ ? last_login_->trusted_key : std::nullopt};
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
        Job(executor(), log_in_again(shared_from_this(), *last_login_)).detach();
    }
}

} // namespace broker
