#include "broker/session/run.hpp"

#include "broker/forward/forwarder.hpp"
#include "broker/session/relay.hpp"

namespace broker {
namespace {

using Kind = proto::Run::Kind;
using Level = proto::Notice::Level;

/// Room for the request around it, and for what delegation puts in front.
constexpr std::size_t max_command_bytes = Transport::max_message_bytes - 4096;

std::string kind_name(Kind kind) {
    return kind == Kind::command     ? "command"
           : kind == Kind::shell     ? "shell"
           : kind == Kind::subsystem ? "subsystem"
                                     : "tunnel";
}

/// An oversized message would end the connection for everyone on it.
void check_sizes(const proto::Run& request) {
    const auto check = [](std::string_view what, std::size_t size) {
        if (size > max_command_bytes) {
            proto::fail(what, " has ", size, " bytes; the limit is ", max_command_bytes);
        }
    };
    check("the command", request.command.size());
    check("the terminal's description", proto::encode(request.terminal.value_or(proto::Terminal())).size());
    check("the list of forwards",
          proto::encode(request.forwards).size() + proto::encode(request.tunnel).size());
    for (const auto& variable : request.variables) {
        check("a variable", variable.size());
    }
}

Task<std::unique_ptr<Forwarder>> start_forwards(std::shared_ptr<Caller> caller, const Lease& lease,
                                                const proto::Run& request) {
    const std::string& agent = request.target.host.forwarded_agent;
    if (request.forwards.list.empty() && agent.empty()) {
        co_return nullptr;
    }
    auto forwarder = std::make_unique<Forwarder>(caller->lane(), lease, caller);
    if (!agent.empty() && lease.may_forward) {
        forwarder->add_agent(agent);
    }
    for (const auto& forward : request.forwards.list) {
        try {
            const std::uint16_t port = co_await forwarder->add(forward, request.forwards);
            if (port != forward.listen.port) {
                caller->tell(Level::info, proto::cat("Allocated port ", port, " for remote forward to ",
                                                     forward.connect.host, ':', forward.connect.port));
            }
        } catch (const proto::Failure& failure) {
            if (request.forwards.must_succeed) {
                throw;
            }
            caller->tell(Level::error, proto::cat("Warning: ", failure.what()));
        }
    }
    co_return forwarder;
}

/// Sends every request at once, without waiting for replies.
void start_command(Opened& session, const std::string& command, RelayPlan& plan) {
    const proto::Run& request = plan.request;
    Channel& channel = *session.channel;
    if (session.sftp_started) {
        plan.start_request = 0;
        return;
    }
    if (!request.target.host.forwarded_agent.empty() && session.lease->may_forward) {
        channel.notify("auth-agent-req@openssh.com", {});
    }
    if (const auto& terminal = request.terminal) {
        plan.terminal_request = channel.request("pty-req", proto::Writer()
                                                               .string(terminal->name)
                                                               .raw(proto::encode(terminal->size))
                                                               .string(terminal->modes)
                                                               .bytes());
    }
    send_variables(channel, request.variables);
    plan.start_request = request.kind == Kind::shell
                             ? channel.request("shell", {})
                             : channel.request(request.kind == Kind::command ? "exec" : "subsystem",
                                               proto::Writer().string(command).bytes());
}

/// `ssh -N`: holds the connection, and any forwards, until the client leaves.
Task<> idle(std::shared_ptr<Caller> caller, Route& route, const Demand& demand, const proto::Run& request) {
    const auto lease = co_await acquire_live(route, demand);
    const auto forwarder = co_await start_forwards(caller, *lease, request);
    lease->activity.kind = "idle";
    caller->send(proto::Started());
    Connection& connection = lease->connection();
    while (!connection.closed()) {
        co_await connection.await_change(connection.tend(request.target.host.keepalive));
    }
    proto::fail("connection to ", route.address.host, " lost: ", connection.why_closed());
}

Task<Opened> open_channel(Route& route, Demand demand, const proto::Run& request,
                          std::unique_ptr<Grant>& grant) {
    if (request.kind == Kind::tunnel) {
        co_return co_await open_tunnel(route, demand, request.tunnel);
    }
    try {
        if (grant) {
            Demand carrier = demand;
            carrier.use = Use::carrier;
            co_return co_await open_session(route, carrier);
        }
    } catch (const proto::Failure& failure) {
        if (failure.cause() != proto::Cause::no_slot || request.delivery) {
            throw;
        }
        grant->forgo(failure.what());
        grant.reset();
    }
    const bool plain_sftp = request.kind == Kind::subsystem && request.command == "sftp" &&
                            !request.terminal && request.target.host.forwarded_agent.empty();
    co_return co_await open_session(route, demand, plain_sftp ? &request.variables : nullptr);
}

} // namespace

Task<proto::Done> run(std::shared_ptr<Caller> caller, Route& route, Delegator& delegator,
                      const proto::Run& request) {
    check_sizes(request);
    const Demand demand{.target = request.target, .attendant = caller, .pid = caller->pid()};
    if (request.kind >= Kind::nothing) {
        co_await idle(caller, route, demand, request);
    }
    auto grant = co_await delegator.grant(caller, route, request);
    RelayPlan plan{.request = request, .exit_grace = route.settings().exit_grace};
    std::unique_ptr<Forwarder> forwarder;
    proto::Done done;
    {
        Opened opened = co_await open_channel(route, demand, request, grant);
        forwarder = co_await start_forwards(caller, *opened.lease, request);
        opened.lease->activity.kind = kind_name(request.kind);
        opened.lease->activity.command = request.command;
        if (request.kind != Kind::tunnel) {
            start_command(opened, grant ? grant->wrap(request.command) : request.command, plan);
        }
        if (grant) {
            plan.on_exit = [&] { grant->expire(); };
        }
        caller->send(proto::Started{opened.lease->connection().negotiated().server_version});
        done.status = co_await relay(*caller, opened, plan);
    }
    grant.reset();
    if (forwarder) {
        co_await forwarder->finish();
    }
    co_return done;
}

} // namespace broker
