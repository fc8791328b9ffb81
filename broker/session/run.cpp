#include "broker/session/run.hpp"

#include "broker/libssh2/quirks.hpp"
#include "broker/pool/current_login.hpp"
#include "broker/session/persistence.hpp"
#include "broker/session/relay.hpp"

namespace broker {
namespace {

using Kind = proto::Run::Kind;

constexpr std::size_t max_terminal_bytes = 64 << 10;

std::string kind_name(Kind kind) {
    constexpr std::array<const char*, 4> names{"command", "shell", "subsystem", "tunnel"};
    return names.at(static_cast<std::size_t>(kind));
}

void check_request(const proto::Run& request) {
    if (request.kind > Kind::nothing) {
        proto::fail(proto::Cause::malformed, "that is no kind of session");
    }
    check_sendable("the command", request.command);
    check_sendable("the tunnel's destination", request.tunnel.text());
    for (const auto& variable : request.variables) {
        check_sendable("a variable", variable);
    }
    if (request.terminal) {
        check_sendable("the terminal's name", request.terminal->name);
        if (proto::encode(*request.terminal).size() > max_terminal_bytes) {
            proto::fail("the terminal's description is over the limit of ", max_terminal_bytes, " bytes");
        }
    }
}

bool forwards_agent(const Lease& lease, const proto::Run& request) {
    return !request.target.host.forwarded_agent.empty() && !request.without_agent && lease.may_forward();
}

std::shared_ptr<void> forward_agent(const Caller& caller, const Lease& lease, const proto::Run& request) {
    return forwards_agent(lease, request)
               ? Forwarder::share_agent(caller.executor(), lease, request.target.host.forwarded_agent)
               : nullptr;
}

/// A client with `-f` stops showing notices once it is told, so those go first.
Task<> announce_start(Caller& caller, const Lease& lease, const proto::Run& request) {
    if (request.is_master) {
        lease.pooled().masters.insert(request.control_path);
    }
    co_await caller.send_notices();
    Connection& connection = lease.connection();
    caller.send(
        proto::Started{connection.negotiated().server_version, lease.pooled().login.address,
                       std::chrono::floor<std::chrono::microseconds>(connection.channels().round_trip())});
}

proto::Terminal terminal_for(const Connection& connection, proto::Terminal terminal) {
    constexpr char utf8_mode = 42; // RFC 8160
    constexpr std::size_t mode_bytes = 5;
    if (quirks_of(connection.negotiated().server_version).refuses_utf8_mode) {
        for (std::size_t at = 0; at < terminal.modes.size(); at += mode_bytes) {
            if (terminal.modes[at] == utf8_mode) {
                terminal.modes.erase(at, mode_bytes);
            }
        }
    }
    return terminal;
}

/// Sends every request at once, without waiting for replies.
void start_command(LeasedChannel& session, const std::string& command, RelayPlan& plan) {
    const proto::Run& request = plan.request;
    Channel& channel = *session.channel;
    if (session.sftp_started) {
        plan.start_request = 0;
        return;
    }
    if (forwards_agent(*session.lease, request)) {
        send_agent_request(channel);
    }
    if (request.terminal) {
        plan.terminal_request =
            request_terminal(channel, terminal_for(session.lease->connection(), *request.terminal));
    }
    send_variables(channel, request.variables);
    switch (request.kind) {
    case Kind::shell: plan.start_request = request_shell(channel); break;
    case Kind::subsystem: plan.start_request = request_subsystem(channel, command); break;
    default: plan.start_request = request_exec(channel, command);
    }
}

/// `ssh -N`: holds the connection, and any forwards, until the client leaves, or `-O stop` ends its time
/// as a master.
Task<> idle(std::shared_ptr<Caller> caller, Route& route, const AcquireRequest& acquisition,
            const proto::Run& request) {
    const auto lease = co_await acquire_live(route, acquisition);
    MasterUse master(route, *lease, request);
    const auto forwarder = co_await master.start_forwards(caller);
    lease->activity().kind = "idle";
    co_await announce_start(*caller, *lease, request);
    Connection& connection = lease->connection();
    while (!connection.closed()) {
        if (request.is_master && !lease->pooled().masters.contains(request.control_path)) {
            if (forwarder) {
                co_await forwarder->finish();
            }
            co_return;
        }
        const auto next = lease->keep_alive();
        if (!next) {
            proto::fail("connection to ", route.address.host, " lost: ", connection.timeout_text());
        }
        co_await connection.await_change(*next);
    }
    proto::fail("connection to ", route.address.host, " lost: ", connection.why_closed());
}

/// What to send for an rsync on the controller that has a CopyGrant. For any other, the caller's own command.
TransferOrder order_for(Delegator& delegator, const proto::Run& request) {
    TransferOrder order{.command = request.command};
    if (const auto grant = delegator.copy_grants().named_in(request)) {
        grant->approve("rsync" + request.command.substr(grant->placeholder.size()), order);
    }
    return order;
}

/// For a command whose ssh is asking a question that nobody will see. Empty to let it wait.
std::string explain_stall(const proto::Run& request, const CommandGrant* grant) {
    if (!request.terminal) {
        return "";
    }
    const bool has_hint = request.stall_error.empty() && grant != nullptr && !request.attended;
    return has_hint ? grant->last_hint() : request.stall_error;
}

Task<LeasedChannel> open_channel(Route& route, AcquireRequest acquisition, const proto::Run& request) {
    if (request.kind == Kind::tunnel) {
        co_return co_await open_tunnel(route, acquisition, request.tunnel);
    }
    if (request.takes_only_free_slot) {
        LeasedChannel extra = co_await open_free_session(route, acquisition);
        extra.lease->mark_as_extra();
        co_return extra;
    }
    const bool plain_sftp = request.kind == Kind::subsystem && request.command == "sftp" &&
                            !request.terminal && request.target.host.forwarded_agent.empty();
    co_return co_await open_session(route, acquisition, plain_sftp ? &request.variables : nullptr);
}

std::string_view audit_event(const proto::Run& request) {
    switch (request.kind) {
    case Kind::shell: return "shell";
    case Kind::subsystem: return request.command == "sftp" ? "sftp" : "subsystem";
    case Kind::tunnel: return "forward";
    default: return request.held_as.empty() ? "command" : "worker";
    }
}

audit::Details audit_details(const proto::Run& request) {
    if (request.kind == Kind::tunnel) {
        return {{"forward", "-W " + request.tunnel.text()}};
    }
    return {{"command", request.remote_copy ? "rsync" : program_of(request.command)}};
}

Task<proto::Exited> run_session(std::shared_ptr<Caller> caller, Route& route, const Pool& pool,
                                Delegator& delegator, const proto::Run& request, audit::Entry& entry) {
    AcquireRequest acquisition = AcquireRequest::of(caller, request.target);
    acquisition.reports_queue = request.reports_queue;
    if (!request.held_as.empty() && delegator.needs_shims(request)) {
        proto::fail(proto::Cause::not_holdable,
                    "no session is held on a [[delegate]] rule's source, as its grant is for one command");
    }
    if (!request.held_as.empty() && !request.forwards.list.empty() && request.persist.value_or(0s) == 0s) {
        proto::fail(proto::Cause::not_holdable,
                    "no session is held with forwards that the next caller will want");
    }
    proto::Exited done;
    if (request.remote_copy) {
        done.status = co_await delegator.run_remote_copy(caller, route, acquisition, request);
        co_return done;
    }
    if (request.wants_current_login) {
        retire_other_accounts(pool, route);
    }
    if (request.wants_current_login && !master_persists(route, request.control_path)) {
        co_await retire_outdated_logins(route, acquisition);
    }
    RelayPlan plan{.request = request, .exit_grace = route.names.settings().exit_grace};
    const TransferOrder order = order_for(delegator, request);
    std::unique_ptr<Forwarder> forwarder;
    {
        GrantedSession granted;
        if (delegator.needs_shims(request)) {
            granted = co_await delegator.open_session(caller, route, acquisition, request);
        } else {
            granted.session = co_await open_channel(route, acquisition, request);
        }
        LeasedChannel& opened = granted.session;
        const auto& grant = granted.grant;
        const auto agent = forward_agent(*caller, *opened.lease, request);
        MasterUse master(route, *opened.lease, request);
        plan.on_idle = std::bind_front(&MasterUse::set_idle_since, &master);
        opened.lease->pooled().has_stood_for_new_login |= request.wants_current_login;
        forwarder = co_await master.start_forwards(caller);
        Activity& activity = opened.lease->activity();
        activity.kind = request.held_as.empty() ? kind_name(request.kind) : request.held_as;
        activity.command = order.command;
        activity.may_serve_others = request.kind == Kind::tunnel;
        const AtExit count([&] { entry.set_bytes(activity.bytes_sent, activity.bytes_received); });
        if (order.command != request.command) {
            entry.set("command", "rsync");
        }
        if (request.kind != Kind::tunnel) {
            start_command(opened, grant ? grant->wrap(request) : order.command, plan);
        }
        if (grant) {
            plan.on_exit = [&] { grant->expire(); };
        }
        co_await announce_start(*caller, *opened.lease, request);
        if (order.sudo_dialogue && plan.start_request) {
            co_await order.sudo_dialogue->hold(opened, *plan.start_request);
        }
        SessionWatch watch(route, opened, request, [&] { return explain_stall(request, grant.get()); });
        done.status = co_await relay(*caller, opened, plan, watch);
    }
    if (forwarder) {
        co_await forwarder->finish();
    }
    co_return done;
}

} // namespace

Task<proto::Exited> run(std::shared_ptr<Caller> caller, Route& route, const Pool& pool, Delegator& delegator,
                        const proto::Run& request) {
    check_request(request);
    if (request.kind == Kind::nothing) {
        const AcquireRequest acquisition = AcquireRequest::of(caller, request.target);
        co_await idle(caller, route, acquisition, request);
        co_return proto::Exited();
    }
    audit::Entry entry(audit_event(request), caller->subject(), audit_details(request));
    // Neither has a status worth waiting for, so their callers just leave.
    const AtExit note_leaving([&] {
        if (request.kind == Kind::tunnel ||
            (request.kind == Kind::subsystem && caller->inbox().input_ended)) {
            entry.succeed();
        }
    });
    try {
        const proto::Exited done = co_await run_session(caller, route, pool, delegator, request, entry);
        entry.exit_with(done.status);
        co_return done;
    } catch (const proto::Failure& failure) {
        request.takes_only_free_slot&& failure.cause() == proto::Cause::no_slot ? entry.withdraw()
                                                                                : entry.fail(failure.cause());
        throw;
    }
}

} // namespace broker
