#include "broker/delegation/delegator.hpp"

#include "broker/delegation/delivery.hpp"
#include "broker/delegation/rsync_command.hpp"
#include "broker/delegation/ssh_call.hpp"
#include "broker/log/log.hpp"
#include "broker/ssh/splice.hpp"

namespace broker {

using proto::cat;

struct Grant::Terms {
    Pool& pool;
    Journal& journal;
    std::shared_ptr<Caller> carrier;
    std::shared_ptr<Route> source;
    Demand demand;
    std::vector<DelegateRule> rules;
    ShimHost shims{source, demand};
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
               terms.demand.target.host.name, "\"\nto = [\"", target.text(), "\"]",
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
    } catch (const proto::Failure& failure) {
        co_return OutsideGrant{
            cat(call.address.text(), call.address.host.empty() ? "" : ": ", failure.what()),
            "No rule can allow that."};
    }
    auto destination = co_await find_destination(terms.pool, *terms.carrier, terms.rules, call.address);
    if (!destination || (command->uses_sudo() && !destination->sudo_allowed)) {
        co_return OutsideGrant{cat("no [[delegate]] rule covers ", destination ? "sudo on " : "",
                                   call.address.text(), near_matches(terms.pool, call.address)),
                               rule_to_add(terms, call.address, command->uses_sudo())};
    }
    order.destination = std::move(*destination);
    // A transfer's keepalives are those of the command that it serves, not of whoever logged in.
    order.destination.demand.target.host.keepalive = terms.demand.target.host.keepalive;
    co_return std::nullopt;
}

/// Joins the call to its target through `relay`, until the target has ended. Fails if either end is lost.
Task<TransferResult> carry_call(Grant::Terms& terms, const TransferOrder& order, const std::string& id,
                                Opened& relay) {
    Lease& lease = *relay.lease;
    Channel& channel = *relay.channel;
    lease.activity.kind = "transfer";
    lease.activity.command = "rsync";
    lease.activity.waiting_for = "to " + order.destination.route->address.host;
    channel.request("exec", proto::Writer().string(terms.shims.relay_command(id)).bytes());
    Signal changed;
    channel.on_change(changed.waker());
    Transfer transfer(terms.source->lane(), order, relay, terms.journal, changed.waker());
    while (true) {
        // Until the other end has its session too, nobody may count on this one ending: they may need the
        // same slot.
        if (const bool waits = !transfer.target_has_session();
            std::exchange(lease.standing, waits) != waits) {
            lease.wake_route();
        }
        const Time keepalive = lease.connection().keep_alive(lease.keepalive, channel);
        transfer.move_bytes();
        collect_errors(channel, nullptr);
        if (!channel.trouble().empty()) {
            proto::fail("lost the connection to the source ", order.source.text(), ": ", channel.trouble());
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
Task<> end_relay(Opened& relay) {
    Channel& channel = *relay.channel;
    Signal changed;
    channel.on_change(changed.waker());
    channel.write_eof();
    while (true) {
        const Time keepalive = relay.lease->connection().keep_alive(relay.lease->keepalive, channel);
        channel.drop_output(channel.output().size());
        if (channel.gone() || channel.exited()) {
            co_return;
        }
        co_await changed.wait(keepalive);
    }
}

Task<> answer(std::shared_ptr<Grant::Terms> terms, ShimRequest request) {
    const std::string source = terms->source->address.text();
    const std::uint32_t pid = terms->carrier->pid();
    if (terms->expired) {
        log::warning("refused ", source, ": the command that carried its grant has ended");
        co_return co_await terms->shims.pass(request.id,
                                             "broker: the command that carried this grant has ended");
    }
    TransferOrder order{terms->source->address, pid};
    TransferResult result;
    Opened relay;
    bool granted = false;
    try {
        if (const auto outside = co_await approve_by_rule(*terms, request, order)) {
            terms->journal.failure({source, pid, "refused: " + outside->reason});
            const std::string hint = cat("broker: not carried from ", source, ": ",
                                         proto::printable(outside->reason), ". ", outside->advice);
            co_return co_await terms->shims.pass(request.id, hint);
        }
        granted = true;
        log::info("granted ", source, " an rsync with ", order.destination.route->address.text(), " for pid ",
                  pid);
        Demand demand = terms->demand;
        demand.use = Use::transfer;
        relay = co_await open_session(*terms->source, demand);
        result = co_await carry_call(*terms, order, request.id, relay);
    } catch (const proto::Failure& failure) {
        terms->journal.failure({source, pid, cat(granted ? "" : "refused: ", failure.what())});
        result = {proto::failure_status, cat("broker: ", proto::printable(failure.what()), '\n')};
    }
    // The status first: the shim looks for it when its data ends, and does not wait.
    co_await terms->shims.finish(request.id, result.status, result.errors);
    if (relay.channel) {
        co_await end_relay(relay);
    }
}

Task<> serve_calls(std::shared_ptr<Grant::Terms> terms) {
    JobSet calls(terms->source->lane());
    const std::function<void(ShimRequest)> on_call = [&](ShimRequest request) {
        calls.add(answer(terms, std::move(request)));
    };
    try {
        co_await terms->shims.serve(on_call);
    } catch (const proto::Failure& failure) {
        terms->journal.failure({terms->source->address.text(), terms->carrier->pid(), failure.what()});
    }
    co_await calls.finished();
}

std::optional<std::string> known_obstacle(const Route& source) {
    for (const auto& held : source.connections()) {
        if (Clock::now() < held->no_shims_until) {
            return held->no_shims_because;
        }
    }
    return std::nullopt;
}

} // namespace

Grant::Grant(std::shared_ptr<Terms> terms)
    : terms_(std::move(terms)), server_(terms_->source->lane(), serve_calls(terms_)) {}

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
    granted.session = co_await open_carrier(*terms->source, terms->demand);
    std::optional<ShimHost::Obstacle> obstacle;
    if (granted.session.lease->may_forward) {
        obstacle = co_await terms->shims.start();
    } else {
        obstacle = {"its host key has changed", Time()};
    }
    if (obstacle) {
        Held& held = granted.session.lease->held();
        held.no_shims_because = obstacle->reason;
        held.no_shims_until = obstacle->until;
        journal_.failure({terms->source->address.text(), terms->carrier->pid(),
                          "no delegation from here: " + obstacle->reason});
    } else {
        granted.grant = std::make_unique<Grant>(std::move(terms));
    }
    co_return granted;
}

Task<GrantedSession> Delegator::open_session(std::shared_ptr<Caller> caller, Route& source,
                                             const proto::Run& request) {
    const Demand demand{.target = request.target, .attendant = caller, .pid = caller->pid()};
    std::optional<std::string> obstacle = known_obstacle(source);
    // A shortage of slots can pass, once the route has learnt its limits and admits fewer such commands.
    for (int attempt = 1; !obstacle; ++attempt) {
        try {
            const std::shared_ptr<Grant::Terms> terms(
                new Grant::Terms{pool_, journal_, caller, source.shared_from_this(), demand,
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
    journal_.failure({source.address.text(), caller->pid(), "no delegation from here: " + *obstacle});
    GrantedSession plain;
    plain.session = co_await broker::open_session(source, demand);
    co_return plain;
}

Task<std::uint32_t> Delegator::deliver(std::shared_ptr<Caller> caller, Route& source,
                                       const proto::Run& request) {
    return broker::deliver(std::move(caller), source, pool_, journal_, request);
}

} // namespace broker
