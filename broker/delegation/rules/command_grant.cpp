#include "broker/delegation/rules/command_grant.hpp"

#include "broker/delegation/rsync/ssh_call.hpp"
#include "broker/log/log.hpp"
#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

using proto::cat;
using State = CommandGrant::State;

/// A call that the rules do not cover, which the source's own ssh may still serve.
struct OutsideGrant {
    std::string reason;
    std::string advice;
};

std::string rule_to_add(const State& state, const proto::Address& target, bool sudo) {
    return cat("To allow it, add this to broker.toml on the controller and run `broker "
               "reload`:\n[[delegate]]\nfrom = \"",
               state.acquisition.target.host.name, "\"\nto = [\"", target.text(), "\"]",
               sudo ? "\nsudo = true" : "");
}

Task<std::optional<OutsideGrant>> approve_by_rule(State& state, const ShimRequest& request,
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
    auto target = co_await find_target(state.pool, *state.caller, state.acquisition.target.host, state.rules,
                                       call.address);
    if (!target || (command->uses_sudo() && !target->sudo_allowed)) {
        co_return OutsideGrant{cat("no [[delegate]] rule covers ", target ? "sudo on " : "",
                                   call.address.text(), near_matches(state.pool, call.address)),
                               rule_to_add(state, call.address, command->uses_sudo())};
    }
    order.target = std::move(*target);
    order.target.acquisition.prompter = std::make_shared<NoPrompter>(state.caller);
    // A transfer's keepalives are those of the command that it serves, not of whoever logged in.
    order.target.acquisition.target.host.keepalive = state.acquisition.target.host.keepalive;
    co_return std::nullopt;
}

/// Joins the call to its target through `relay`, until the target has ended. Fails if either end is lost.
Task<TransferResult> carry_call(State& state, const TransferOrder& order, const std::string& id,
                                LeasedChannel& relay) {
    Lease& lease = *relay.lease;
    Channel& channel = *relay.channel;
    lease.activity().kind = "transfer";
    lease.activity().command = "rsync";
    lease.activity().wait_for(proto::Wait::transfer_to, order.target.route->address.host);
    request_exec(channel, state.shims.relay_command(id));
    Condition changed;
    channel.on_change(changed.waker());
    const auto about =
        describe_copy(state.acquisition.target, order.target.acquisition.target, "", order.pid);
    Transfer transfer(state.source->executor(), order, relay,
                      state.events.transfer(about, state.caller->origin()), changed.waker());
    while (true) {
        // Until the other end has its session too, nobody may count on this one ending: they may need the
        // same slot.
        lease.set_serving(!transfer.target_has_session());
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

Task<> leave_to_ssh(State& state, std::string id, std::string hint) {
    state.last_hint = hint;
    const bool may_prompt = state.attended && !state.caller->inbox().input_ended;
    co_await state.shims.pass(
        std::move(id), may_prompt ? ShimShell::Prompts::seen : ShimShell::Prompts::unseen, std::move(hint));
}

/// Of a call that the source made. Which host it wanted is its own text, and so is only in the daemon's log.
void record_refused_call(const State& state) {
    const audit::Subject& source = state.caller->subject();
    audit::record("refusal", source, {{"source", source.host}, {"source_account", source.account}},
                  "refused");
}

Task<> answer(std::shared_ptr<State> state, ShimRequest request) {
    const std::string source = state->source->address.text();
    const std::uint32_t pid = state->caller->pid();
    TransferOrder order{state->source->address, pid};
    TransferResult result;
    LeasedChannel relay;
    bool granted = false;
    try {
        if (const auto outside = co_await approve_by_rule(*state, request, order)) {
            state->events.failure({source, pid, "refused: " + outside->reason});
            record_refused_call(*state);
            const std::string hint = cat("broker: not carried from ", source, ": ",
                                         proto::printable(outside->reason), ". ", outside->advice);
            co_return co_await leave_to_ssh(*state, request.id, hint);
        }
        if (state->expired) {
            proto::fail("the command that carried this grant has ended");
        }
        granted = true;
        log::info("granted ", source, " an rsync with ", order.target.route->address.text(), " for pid ",
                  pid);
        AcquireRequest acquisition = state->acquisition;
        acquisition.use = Use::transfer;
        relay = co_await open_session(*state->source, acquisition);
        result = co_await carry_call(*state, order, request.id, relay);
    } catch (const proto::Failure& failure) {
        state->events.failure({source, pid, cat(granted ? "" : "refused: ", failure.what())});
        if (!granted) {
            record_refused_call(*state);
        }
        result = {proto::failure_status, cat("broker: ", proto::printable(failure.what()), '\n')};
    }
    // The status first: the shim looks for it when its data ends, and does not wait.
    co_await state->shims.finish(request.id, result.status, result.errors);
    if (relay.channel) {
        co_await end_relay(relay);
    }
}

Task<> serve_calls(std::shared_ptr<State> state) {
    JobSet calls(state->source->executor());
    const std::function<void(ShimRequest)> on_call = [&](ShimRequest request) {
        calls.add(answer(state, std::move(request)));
    };
    try {
        co_await state->shims.serve(on_call);
    } catch (const proto::Failure& failure) {
        state->events.failure({state->source->address.text(), state->caller->pid(), failure.what()});
    }
    co_await calls.finished();
}

} // namespace

CommandGrant::CommandGrant(std::shared_ptr<State> state)
    : state_(std::move(state)), server_(state_->source->executor(), serve_calls(state_)) {}

std::string CommandGrant::wrap(const proto::Run& request) const {
    return state_->shims.wrap(request.command, request.inner_shell_at);
}

} // namespace broker
