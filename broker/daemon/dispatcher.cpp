#include "broker/daemon/dispatcher.hpp"

#include "broker/daemon/held_routes.hpp"
#include "broker/log/log.hpp"
#include "broker/pool/route_status.hpp"
#include "broker/session/control.hpp"
#include "broker/session/run.hpp"
#include "proto/base/locations.hpp"

namespace broker {
namespace {

using proto::cat;
using proto::decode;
using proto::FrameType;
using proto::to_frame;

constexpr Duration request_timeout = 30s;

/// Nothing if the client has left.
Task<std::optional<proto::Frame>> next_frame(Stream& stream, Time deadline) {
    Condition changed;
    stream.on_change(changed.waker());
    while (true) {
        if (const auto frame = proto::peek_frame(stream.input()); frame || stream.ended()) {
            co_return frame;
        }
        if (!co_await changed.wait(deadline)) {
            proto::fail("it sent no request");
        }
    }
}

/// By the start of a request, which a client sends along with its hello.
bool needs_host(std::string_view request) {
    const auto type = static_cast<FrameType>(
        request.size() < proto::frame_header_bytes ? 0 : request[proto::frame_header_bytes - 1]);
    return type == FrameType::run || type == FrameType::login || type == FrameType::grant;
}

proto::Refused refusal_of_other_version() {
    return {proto::Cause::needs_openssh, "the running daemon is brokerd " BROKER_RELEASE
                                         ", and this client is of another release; use the "
                                         "same one for both"};
}

template <class Message>
Task<std::string> as_frame(Task<Message> task) {
    co_return to_frame(co_await std::move(task));
}

Task<std::string> with_better_failure(Task<std::string> service, const Pool& pool, const Route& route,
                                      const proto::Target& target) {
    try {
        co_return co_await std::move(service);
    } catch (const proto::Failure& failure) {
        throw naming_held_routes(failure, pool, route, target);
    }
}

Task<std::string> frame_of(proto::Failed failed) {
    co_return to_frame(failed);
}

Task<proto::ControlDone> exit_without_master(std::string control_path, bool has_ended_callers) {
    if (!has_ended_callers) {
        proto::fail("Control socket connect(", control_path, "): no master is there");
    }
    proto::ControlDone done{"Exit request sent."};
    co_return done;
}

/// Runs a service, and tells the client how it ended. A failure is logged if `about` has a destination.
Task<> run_service(Task<std::string> service, std::shared_ptr<Caller> caller, EventLog& events,
                   Caller::Identity about) {
    std::string final_frame;
    try {
        final_frame = co_await std::move(service);
    } catch (const proto::Failure& failure) {
        final_frame = to_frame(proto::Failed::of(failure));
        if (!about.destination.empty()) {
            events.failure({about.destination, about.pid, failure.what(), about.name, failure.reason()});
        }
    } catch (...) {
        const auto text = failure_text(std::current_exception());
        if (!text) {
            throw;
        }
        final_frame = to_frame(proto::Failed{proto::Cause::other, "the daemon failed: " + *text});
    }
    co_await caller->finish(final_frame);
}

} // namespace

struct Dispatcher::Request {
    proto::Fd socket;
    Caller::Identity identity;
    FrameType type{};
    std::string payload;
    bool logs_failure = false;
    std::string control_path;
    /// Cuts the client off. Set and called on the executor that serves it.
    std::shared_ptr<std::function<void()>> dismiss = std::make_shared<std::function<void()>>();
    Executor executor;
};

Dispatcher::Dispatcher(Executor executor, Pool& pool, const OwnProgram& program, Orders orders)
    : executor_(std::move(executor)), pool_(pool), program_(program), orders_(std::move(orders)),
      requests_(executor_) {}

void Dispatcher::admit(proto::Fd socket, Room room) {
    requests_.add(receive(std::move(socket), room));
}

Task<> Dispatcher::receive(proto::Fd socket, Room room) {
    Request request;
    try {
        request.identity.pid = proto::own_peer(socket.get());
        Stream stream(executor_, std::move(socket), proto::frame_header_bytes + proto::max_frame_bytes);
        const Time deadline = Clock::now() + request_timeout;
        const auto opening = co_await next_frame(stream, deadline);
        if (!opening) {
            co_return;
        }
        if (opening->type != FrameType::hello) {
            proto::fail("it did not say hello");
        }
        const auto hello = decode<proto::Hello>(opening->payload);
        stream.consume(opening->size());
        if (room == Room::for_control_only && hello.version == proto::protocol_version &&
            needs_host(stream.input())) {
            stream.write(proto::frame_header(FrameType::busy, 0));
            stream.flush();
            co_return;
        }
        stream.write(to_frame(
            proto::Welcome{.release = BROKER_RELEASE, .pid = static_cast<std::uint32_t>(::getpid())}));
        stream.flush();
        // A client that gave up waiting has reported a failure, which must stay true.
        if (stream.hung_up()) {
            co_return;
        }
        const auto message = co_await next_frame(stream, deadline);
        if (!message) {
            co_return;
        }
        if (hello.version != proto::protocol_version && !proto::is_lasting(message->type)) {
            stream.write(to_frame(refusal_of_other_version()));
            stream.flush();
            co_return;
        }
        request.identity.verbosity = hello.verbosity;
        request.type = message->type;
        request.payload = message->payload;
        request.socket = stream.release();
        co_await dispatch(request);
    } catch (const proto::Failure& failure) {
        log::warning("dropped the client with pid ", request.identity.pid, ": ", failure.what());
    }
}

template <class Message, class Serve>
Task<> Dispatcher::serve_on_route(Request& request, const Message& message, Serve serve) {
    const auto route = pool_.route_to(message.target);
    request.identity.destination = message.target.describe();
    request.identity.name = message.target.name_for_people();
    request.identity.brings_password = message.target.brings_password;
    request.identity.subject = route->subject_for(
        message.target, audit::Origin::of_client(request.identity.pid, message.target.run));
    const Service service = [&](std::shared_ptr<Caller> caller) {
        return with_better_failure(as_frame(serve(std::move(caller), *route, message)), pool_, *route,
                                   message.target);
    };
    co_await serve_on(request, route->executor(), service);
}

Task<> Dispatcher::dispatch_run(Request& request) {
    auto message = decode<proto::Run>(request.payload);
    if (const auto copy_grant = delegator_.copy_grants().named_in(message)) {
        message.target = copy_grant->target.acquisition.target;
        message.target.brings_password = false; // the grant's holder did
    }
    if (message.held_route) {
        const auto target = co_await held_target(pool_, *message.held_route, message.target);
        if (!target) {
            const proto::Failed failed{proto::Cause::other, "it is no longer held"};
            const Service refuse = [&](const std::shared_ptr<Caller>&) { return frame_of(failed); };
            co_return co_await serve_on(request, executor_, refuse);
        }
        message.target = *target;
    }
    const auto serve = [this](auto caller, Route& route, const proto::Run& what) {
        return run(std::move(caller), route, pool_, delegator_, what);
    };
    request.logs_failure = !message.takes_only_free_slot;
    request.control_path = message.control_path;
    co_await serve_on_route(request, message, serve);
}

Task<> Dispatcher::dispatch(Request& request) {
    if (request.type == FrameType::run) {
        co_await dispatch_run(request);
    } else if (request.type == FrameType::login) {
        const auto message = decode<proto::Login>(request.payload);
        request.logs_failure = true;
        co_await serve_on_route(request, message, std::bind_front(log_in_now, std::ref(pool_)));
    } else if (request.type == FrameType::grant) {
        const auto message = decode<proto::GrantRequest>(request.payload);
        request.logs_failure = true;
        co_await serve_on_route(request, message,
                                std::bind_front(&CopyGrants::serve, &delegator_.copy_grants()));
    } else if (request.type == FrameType::control) {
        const auto message = decode<proto::Control>(request.payload);
        bool has_ended_any = false;
        if (message.verb == proto::Control::Verb::exit) {
            has_ended_any = end_clients_of(message.control_path);
            co_await pool_.doubt_proxied_connections();
        }
        const auto serve = [&](auto caller, Route& route, const proto::Control& what) {
            return what.has_no_master ? exit_without_master(what.control_path, has_ended_any)
                                      : control(std::move(caller), route, what);
        };
        co_await serve_on_route(request, message, serve);
    } else {
        const Service service = [&](std::shared_ptr<Caller> caller) {
            return serve_here(request, std::move(caller));
        };
        co_await serve_on(request, executor_, service);
    }
}

Task<> Dispatcher::serve_on(Request& request, Executor executor, const Service& service) {
    request.executor = executor;
    const auto listed = with_control_path_.insert(with_control_path_.end(), &request);
    const AtExit unlist([&] { with_control_path_.erase(listed); });
    co_await run_on(executor, serve_caller(request, executor, service));
}

Task<> Dispatcher::serve_caller(Request& request, Executor executor, const Service& service) {
    const auto caller =
        std::make_shared<Caller>(executor, std::move(request.socket), request.identity, events_);
    bool ended = false;
    Condition ending;
    const Job job(executor,
                  run_service(service(caller), caller, events_,
                              request.logs_failure ? request.identity : Caller::Identity()),
                  [&](const std::exception_ptr&) {
                      ended = true;
                      ending.notify();
                  });
    caller->on_hang_up([&] { job.cancel(); });
    *request.dismiss = [&] {
        caller->send(proto::Failed{proto::Cause::other, "ended by -O exit"});
        job.cancel();
    };
    while (!ended) {
        co_await ending.wait_uncancelled();
    }
    *request.dismiss = nullptr;
    caller->close();
}

bool Dispatcher::end_clients_of(const std::string& control_path) {
    bool has_any = false;
    for (const Request* request : with_control_path_) {
        if (!control_path.empty() && request->control_path == control_path) {
            has_any = true;
            post(request->executor, [dismiss = request->dismiss] {
                if (*dismiss) {
                    (*dismiss)();
                }
            });
        }
    }
    return has_any;
}

Task<std::string> Dispatcher::serve_here(const Request& request, std::shared_ptr<Caller> caller) {
    switch (request.type) {
    case FrameType::status_query: {
        const auto query = decode<proto::StatusQuery>(request.payload);
        co_return to_frame(co_await status(query));
    }
    case FrameType::logout: {
        const auto message = decode<proto::Logout>(request.payload);
        co_return to_frame(co_await logout(message));
    }
    case FrameType::relay_prompt: {
        const auto message = decode<proto::RelayPrompt>(request.payload);
        proto::Answer answer = co_await relay_prompt(message);
        const AtExit wipe([&] { proto::wipe(answer.text); });
        co_return to_frame(answer);
    }
    case FrameType::rule_query: {
        const auto query = decode<proto::RuleQuery>(request.payload);
        co_return to_frame(proto::RuleAnswer{rules_cover(pool_, query.source, query.target)});
    }
    case FrameType::stop:
        orders_.stop(decode<proto::Stop>(request.payload).force);
        co_return to_frame(proto::Stopping{static_cast<std::uint32_t>(clients() - 1)});
    case FrameType::restart: {
        const auto message = decode<proto::Restart>(request.payload);
        co_return co_await restart(message);
    }
    case FrameType::reload: reload(); co_return to_frame(proto::Reloaded{.path = proto::settings_path()});
    case FrameType::fallback: {
        const auto note = decode<proto::Fallback>(request.payload);
        events_.fallback({note.destination, caller->pid(), note.reason});
        audit::record("fallback", {audit::Origin::of_client(caller->pid(), note.run), note.destination});
        break;
    }
    case FrameType::handover: {
        const auto note = decode<proto::Handover>(request.payload);
        audit::record("password_handed_over",
                      {audit::Origin::of_client(caller->pid(), note.run), note.host, note.account},
                      {{"source", note.source}});
        break;
    }
    case FrameType::run_ended: co_await pool_.forget_ended_runs(); break;
    default: proto::fail(proto::Cause::malformed, "that is not a request");
    }
    co_return proto::frame_header(FrameType::done, 0);
}

Task<std::string> Dispatcher::restart(proto::Restart message) {
    try {
        proto::Restarted done = co_await orders_.restart(message.force);
        done.other_clients = static_cast<std::uint32_t>(clients() - 1);
        co_return to_frame(done);
    } catch (const proto::Failure& failure) {
        co_return to_frame(proto::Refused{failure.cause(), failure.what()});
    }
}

void Dispatcher::reload() {
    pool_.apply(Settings::load(proto::settings_path()));
    log::info("reloaded ", proto::settings_path());
}

Task<proto::Status> Dispatcher::status(proto::StatusQuery query) {
    proto::Status status{static_cast<std::uint32_t>(::getpid()), program_.path(), BROKER_RELEASE,
                         age_of(started_)};
    const std::function<void(Route&)> describe = [&](Route& route) {
        describe_route(route, status, query.commands);
    };
    co_await visit_routes(pool_.routes(), describe);
    status.was_replaced = program_.was_replaced();
    status.audit_loss = audit::loss();
    events_.describe(status);
    status.unmatched_rules = unmatched_rules(*pool_.settings(), pool_.routes());
    co_return status;
}

Task<proto::LoggedOut> Dispatcher::logout(proto::Logout message) {
    auto routes = pool_.routes();
    std::erase_if(routes, [&](const auto& route) {
        return !message.hosts.empty() &&
               std::ranges::none_of(message.hosts, [&](const proto::Address& pattern) {
                   return pattern.selects(route->address, route->names.for_people());
               });
    });
    proto::LoggedOut done;
    const std::function<void(Route&)> close = [&](Route& route) {
        done.routes += route.close("logged out") ? 1 : 0;
    };
    co_await visit_routes(routes, close);
    co_return done;
}

Task<proto::Answer> Dispatcher::relay_prompt(proto::RelayPrompt message) {
    using Kind = proto::Prompt::Kind;
    const auto prompter = pool_.relayed_prompter(message.token);
    proto::Answer answer;
    if (prompter) {
        // A hop writes its own prompts, so one that passes for a host key question gets only such an answer.
        const bool is_confirmation = message.text.starts_with("The authenticity of host") ||
                                     message.text.starts_with("Please type 'yes'");
        const proto::Prompt prompt{is_confirmation ? Kind::confirmation : Kind::hidden, message.text};
        if (const auto secret = co_await prompter->ask(prompt)) {
            const bool agrees = secret->view() == "yes" || secret->view().starts_with("SHA256:");
            answer = {true, std::string(is_confirmation && !agrees ? "no" : secret->view())};
        }
    }
    co_return answer;
}

} // namespace broker
