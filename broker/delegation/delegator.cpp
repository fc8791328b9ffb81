#include "broker/delegation/delegator.hpp"

#include "broker/delegation/remote_copy.hpp"
#include "broker/delegation/rsync_command.hpp"
#include "broker/delegation/ssh_call.hpp"
#include "broker/log/log.hpp"
#include "broker/ssh/splice.hpp"

namespace broker {

using proto::cat;

struct Grant::Terms {
    Pool& pool;
    EventLog& events;
    std::shared_ptr<Caller> caller;
    std::shared_ptr<Route> source;
    AcquireRequest acquisition;
    std::vector<DelegateRule> rules;
    ShimHost shims{source, acquisition};
    bool expired = false;
};

namespace {

constexpr int max_setup_attempts = 3;

/// A call that the rules do not cover, which the source's own ssh may still serve.
struct OutsideGrant {
    std::string reason;
    std::string advice;
};

std::string rule_to_add(const Grant::Terms& terms, const proto::Address& target, bool sudo) {
    return cat("To allow it, add this to broker.toml on the controller and run `broker "
               "reload`:\n[[delegate]]\nfrom = \"",
               terms.acquisition.target.host.name, "\"\nto = [\"", target.text(), "\"]",
               sudo ? "\nsudo = true" : "");
}

Task<std::optional<OutsideGrant>> approve_by_rule(Grant::Terms& terms, const ShimRequest& request,
                                                  TransferOrder& order) {
    SshCall call;
    std::optional<RsyncCommand> command;
    try {
        call = SshCall::parse(request.arguments);
        command = RsyncCommand::parse(call.command);
        order.command = command->rebuild();
        order.uses_sudo = command->uses_sudo();
    } catch (const proto::Failure& failure) {
        co_return OutsideGrant{
            cat(call.address.text(), call.address.host.empty() ? "" : ": ", failure.what()),
            "No rule can allow that."};
    }
    auto target = co_await find_target(terms.pool, *terms.caller, terms.acquisition.target.host, terms.rules,
                                       call.address);
    if (!target || (command->uses_sudo() && !target->sudo_allowed)) {
        co_return OutsideGrant{cat("no [[delegate]] rule covers ", target ? "sudo on " : "",
                                   call.address.text(), near_matches(terms.pool, call.address)),
                               rule_to_add(terms, call.address, command->uses_sudo())};
    }
    order.target = std::move(*target);
    // A transfer's keepalives are those of the command that it serves, not of whoever logged in.
    order.target.acquisition.target.host.keepalive = terms.acquisition.target.host.keepalive;
    co_return std::nullopt;
}

/// Joins the call to its target through `relay`, until the target has ended. Fails if either end is lost.
Task<TransferResult> carry_call(Grant::Terms& terms, const TransferOrder& order, const std::string& id,
                                LeasedChannel& relay) {
    Lease& lease = *relay.lease;
    Channel& channel = *relay.channel;
    lease.activity().kind = "transfer";
    lease.activity().command = "rsync";
    lease.activity().wait_for(proto::Wait::transfer_to, order.target.route->address.host);
    request_exec(channel, terms.shims.relay_command(id));
    Condition changed;
    channel.on_change(changed.waker());
    Transfer transfer(terms.source->executor(), order, relay, terms.events, changed.waker());
    while (true) {
        // Until the other end has its session too, nobody may count on this one ending: they may need the
        // same slot.
        lease.set_persistent(!transfer.target_has_session());
        const Time keepalive = lease.keep_alive(channel);
        transfer.move_bytes();
        collect_errors(channel, nullptr);
        if (!channel.error().empty()) {
            proto::fail("lost the connection to the source ", order.source.text(), ": ", channel.error());
        }
        if (const TransferResult* result = transfer.result(); result != nullptr && result->failure) {
            proto::fail(*result->failure);
        } else if (result != nullptr) {
            co_return *result;
        }
        co_await changed.wait(keepalive);
    }
}

/// Closing the channel now could cut off data that the relay has yet to pass on.
Task<> end_relay(LeasedChannel& relay) {
    Channel& channel = *relay.channel;
    Condition changed;
    channel.on_change(changed.waker());
    channel.write_eof();
    while (true) {
        const Time keepalive = relay.lease->keep_alive(channel);
        channel.drop_output(channel.output().size());
        if (channel.gone() || channel.exited()) {
            co_return;
        }
        co_await changed.wait(keepalive);
    }
}

Task<> answer(std::shared_ptr<Grant::Terms> terms, ShimRequest request) {
    const std::string source = terms->source->address.text();
    const std::uint32_t pid = terms->caller->pid();
    if (terms->expired) {
        log::warning("refused ", source, ": the command that carried its grant has ended");
        co_return co_await terms->shims.pass(request.id,
                                             "broker: the command that carried this grant has ended");
    }
    TransferOrder order{terms->source->address, pid};
    TransferResult result;
    LeasedChannel relay;
    bool granted = false;
    try {
        if (const auto outside = co_await approve_by_rule(*terms, request, order)) {
            terms->events.failure({source, pid, "refused: " + outside->reason});
            const std::string hint = cat("broker: not carried from ", source, ": ",
                                         proto::printable(outside->reason), ". ", outside->advice);
            co_return co_await terms->shims.pass(request.id, hint);
        }
        granted = true;
        log::info("granted ", source, " an rsync with ", order.target.route->address.text(), " for pid ",
                  pid);
        AcquireRequest acquisition = terms->acquisition;
        acquisition.use = Use::transfer;
        relay = co_await open_session(*terms->source, acquisition);
        result = co_await carry_call(*terms, order, request.id, relay);
    } catch (const proto::Failure& failure) {
        terms->events.failure({source, pid, cat(granted ? "" : "refused: ", failure.what())});
        result = {proto::failure_status, cat("broker: ", proto::printable(failure.what()), '\n')};
    }
    // The status first: the shim looks for it when its data ends, and does not wait.
    co_await terms->shims.finish(request.id, result.status, result.errors);
    if (relay.channel) {
        co_await end_relay(relay);
    }
}

Task<> serve_calls(std::shared_ptr<Grant::Terms> terms) {
    JobSet calls(terms->source->executor());
    const std::function<void(ShimRequest)> on_call = [&](ShimRequest request) {
        calls.add(answer(terms, std::move(request)));
    };
    try {
        co_await terms->shims.serve(on_call);
    } catch (const proto::Failure& failure) {
        terms->events.failure({terms->source->address.text(), terms->caller->pid(), failure.what()});
    }
    co_await calls.finished();
}

std::optional<std::string> known_obstacle(const Route& source) {
    for (const auto& pooled : source.connections()) {
        if (const auto& obstacle = pooled->attached<ShimHost::Obstacle>(); Clock::now() < obstacle.until) {
            return obstacle.reason;
        }
    }
    return std::nullopt;
}

} // namespace

Grant::Grant(std::shared_ptr<Terms> terms)
    : terms_(std::move(terms)), server_(terms_->source->executor(), serve_calls(terms_)) {}

Grant::~Grant() = default;

std::string Grant::wrap(const std::string& command) const {
    return terms_->shims.wrap(command);
}

void Grant::expire() {
    terms_->expired = true;
}

bool Delegator::has_rules_for(const proto::Run& request) const {
    return request.kind == proto::Run::Kind::command &&
           !pool_.settings()->rules_from(request.target.host).empty();
}

/// The command's own session comes first, as it may queue for long, and the shims must not be stale by then.
Task<GrantedSession> Delegator::open_with_shims(std::shared_ptr<Grant::Terms> terms) {
    GrantedSession granted;
    granted.session = co_await open_delegating_session(*terms->source, terms->acquisition);
    std::optional<ShimHost::Obstacle> obstacle;
    if (granted.session.lease->may_forward()) {
        obstacle = co_await terms->shims.start();
    } else {
        obstacle = {"its host key has changed", Time()};
    }
    if (obstacle) {
        granted.session.lease->pooled().attached<ShimHost::Obstacle>() = *obstacle;
        events_.failure({terms->source->address.text(), terms->caller->pid(),
                         "no delegation from here: " + obstacle->reason});
    } else {
        granted.grant = std::make_unique<Grant>(std::move(terms));
    }
    co_return granted;
}

Task<GrantedSession> Delegator::open_session(std::shared_ptr<Caller> caller, Route& source,
                                             const proto::Run& request) {
    const AcquireRequest acquisition{.target = request.target, .prompter = caller, .pid = caller->pid()};
    std::optional<std::string> obstacle = known_obstacle(source);
    // A shortage of slots can pass, once the route has learnt its limits and admits fewer such commands.
    for (int attempt = 1; !obstacle; ++attempt) {
        try {
            const std::shared_ptr<Grant::Terms> terms(
                new Grant::Terms{pool_, events_, caller, source.shared_from_this(), acquisition,
                                 pool_.settings()->rules_from(request.target.host)});
            GrantedSession granted = co_await open_with_shims(terms);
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
    events_.failure({source.address.text(), caller->pid(), "no delegation from here: " + *obstacle});
    GrantedSession plain;
    plain.session = co_await broker::open_session(source, acquisition);
    co_return plain;
}

Task<std::uint32_t> Delegator::run_remote_copy(std::shared_ptr<Caller> caller, Route& source,
                                               const proto::Run& request) {
    return broker::run_remote_copy(std::move(caller), source, pool_, events_, request);
}

} // namespace broker
