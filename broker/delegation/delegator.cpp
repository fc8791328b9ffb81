#include "broker/delegation/delegator.hpp"

#include "broker/delegation/transport/remote_copy.hpp"

namespace broker {
namespace {

constexpr int max_setup_attempts = 3;

std::optional<std::string> known_obstacle(const Route& source) {
    for (const auto& pooled : source.connections()) {
        if (const auto& obstacle = pooled->attached<ShimShell::Obstacle>(); Clock::now() < obstacle.until) {
            return obstacle.reason;
        }
    }
    return std::nullopt;
}

} // namespace

bool Delegator::needs_shims(const proto::Run& request) const {
    return request.kind == proto::Run::Kind::command && !request.without_shims &&
           !services_.pool.settings()->rules_from(request.target.host).empty();
}

/// Without shims, an rsync that a rule covers would take the source's own ssh, which may know another host by
/// that name. So a command that plainly runs one fails, and any other goes ahead.
void Delegator::report(const Caller& caller, const proto::Run& request, const std::string& obstacle) {
    const std::string source = request.target.host.endpoint.address().text();
    const bool runs_rsync =
        proto::contains(request.command, "rsync") && !proto::contains(request.command, "--server");
    if (runs_rsync) {
        proto::fail("no delegation from ", source, ": ", obstacle);
    }
    services_.events.failure({source, caller.pid(), "no delegation from here: " + obstacle});
}

/// The command's own session comes first, as it may queue for long, and the shims must not be stale by then.
Task<GrantedSession> Delegator::open_with_shims(std::shared_ptr<CommandGrant::State> state,
                                                const proto::Run& request) {
    GrantedSession granted;
    granted.session =
        co_await open_delegating_session(*state->source, state->acquisition, ShimShell::sessions_per_command);
    std::optional<ShimShell::Obstacle> obstacle;
    if (granted.session.lease->may_forward()) {
        obstacle = co_await state->shims.start();
    } else {
        obstacle = {"its host key has changed", Time()};
    }
    if (obstacle) {
        granted.session.lease->pooled().attached<ShimShell::Obstacle>() = *obstacle;
        report(*state->caller, request, obstacle->reason);
    } else {
        granted.grant = std::make_unique<CommandGrant>(std::move(state));
    }
    co_return granted;
}

Task<GrantedSession> Delegator::open_session(std::shared_ptr<Caller> caller, Route& source,
                                             AcquireRequest acquisition, const proto::Run& request) {
    std::optional<std::string> obstacle = known_obstacle(source);
    // A shortage of slots can pass, once the route has learnt its limits and admits fewer such commands.
    for (int attempt = 1; !obstacle; ++attempt) {
        try {
            const std::shared_ptr<CommandGrant::State> state(new CommandGrant::State{
                services_.pool, services_.events, caller, source.shared_from_this(), acquisition,
                request.attended, services_.pool.settings()->rules_from(request.target.host)});
            GrantedSession granted = co_await open_with_shims(state, request);
            granted.session.lease->pooled().check_not_dismissed();
            // Nothing has been sent on the command's session, so one that was lost meanwhile can be replaced.
            if (!granted.session.channel->gone() || attempt == max_setup_attempts) {
                co_return granted;
            }
        } catch (const proto::Failure& failure) {
            if (failure.cause() != proto::Cause::no_slot) {
                throw;
            }
            if (attempt == max_setup_attempts) {
                obstacle = failure.what();
            }
        }
    }
    report(*caller, request, *obstacle);
    GrantedSession plain;
    plain.session = co_await broker::open_session(source, acquisition);
    co_return plain;
}

Task<std::uint32_t> Delegator::run_remote_copy(std::shared_ptr<Caller> caller, Route& source,
                                               AcquireRequest acquisition, const proto::Run& request) {
    return broker::run_remote_copy(std::move(caller), source, std::move(acquisition), services_, request);
}

} // namespace broker
