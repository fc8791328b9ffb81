#include "broker/daemon/front_desk.hpp"

#include "broker/log/log.hpp"
#include "broker/session/control.hpp"
#include "broker/session/run.hpp"
#include "broker/system/descriptors.hpp"
#include "proto/locations.hpp"

namespace broker {
namespace {

using proto::cat;
using proto::decode;
using proto::FrameType;
using proto::to_frame;

constexpr Duration opening_patience = 30s;

/// Nothing if the client has left.
Task<std::optional<proto::Frame>> next_frame(Stream& stream, Time deadline) {
    Signal changed;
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

Task<std::string> as_frame(Task<proto::Done> task) {
    co_return to_frame(co_await std::move(task));
}

/// Runs a service, and tells the client how it ended. A failure is journalled if `about` has a destination.
Task<> conclude(Task<std::string> service, std::shared_ptr<Caller> caller, Journal& journal,
                Caller::Identity about) {
    std::string last_word;
    try {
        last_word = co_await std::move(service);
    } catch (const proto::Failure& failure) {
        last_word = to_frame(proto::Failed{failure.cause(), failure.what()});
        if (!about.destination.empty()) {
            journal.failure({about.destination, about.pid, failure.what(), about.name});
        }
    } catch (...) {
        const auto text = failure_text(std::current_exception());
        if (!text) {
            throw;
        }
        last_word = to_frame(proto::Failed{proto::Cause::other, "the daemon failed: " + *text});
    }
    co_await caller->finish(last_word);
}

} // namespace

struct FrontDesk::Visit {
    proto::Fd socket;
    Caller::Identity identity;
    FrameType type{};
    std::string request;
    bool journalled = false;
    std::string control_path;
    /// Cuts the client off. Set and called on the lane that serves it.
    std::shared_ptr<std::function<void()>> dismiss = std::make_shared<std::function<void()>>();
    Lane lane;
};

FrontDesk::FrontDesk(Lane lane, Pool& pool, std::function<void(bool)> stop)
    : lane_(std::move(lane)), pool_(pool), stop_(std::move(stop)), visits_(lane_) {}

void FrontDesk::admit(proto::Fd socket) {
    visits_.add(receive(std::move(socket)));
}

Task<> FrontDesk::receive(proto::Fd socket) {
    Visit visit;
    try {
        visit.identity.pid = proto::own_peer(socket.get());
        Stream stream(lane_, std::move(socket), proto::frame_header_bytes + proto::max_frame_bytes);
        const Time deadline = Clock::now() + opening_patience;
        const auto opening = co_await next_frame(stream, deadline);
        if (!opening) {
            co_return;
        }
        if (opening->type != FrameType::hello) {
            proto::fail("it did not say hello");
        }
        const auto hello = decode<proto::Hello>(opening->payload);
        stream.consume(opening->size());
        stream.write(to_frame(
            proto::Welcome{.release = BROKER_RELEASE, .pid = static_cast<std::uint32_t>(::getpid())}));
        stream.flush();
        // A newer client learns our version from the welcome, and goes to a daemon of its own. One that gave
        // up waiting has reported a failure, which must stay true.
        if (hello.version > proto::protocol_version || stream.hung_up()) {
            co_return;
        }
        const auto request = co_await next_frame(stream, deadline);
        if (!request) {
            co_return;
        }
        visit.identity.verbosity = hello.verbosity;
        visit.type = request->type;
        visit.request = request->payload;
        visit.socket = stream.release();
        co_await dispatch(visit);
    } catch (const proto::Failure& failure) {
        log::warning("dropped the client with pid ", visit.identity.pid, ": ", failure.what());
    }
}

template <class Request, class Serve>
Task<> FrontDesk::attend_route(Visit& visit, const Request& request, Serve serve) {
    const auto route = pool_.route_to(request.target);
    visit.identity.destination = request.target.describe();
    visit.identity.name = request.target.host.name;
    const Service service = [&](std::shared_ptr<Caller> caller) {
        return as_frame(serve(std::move(caller), *route, request));
    };
    co_await attend(visit, route->lane(), service);
}

Task<> FrontDesk::dispatch(Visit& visit) {
    if (visit.type == FrameType::run) {
        const auto request = decode<proto::Run>(visit.request);
        const auto serve = [this](auto caller, Route& route, const proto::Run& what) {
            return run(std::move(caller), route, delegator_, what);
        };
        visit.journalled = true;
        visit.control_path = request.control_path;
        co_await attend_route(visit, request, serve);
    } else if (visit.type == FrameType::login) {
        const auto request = decode<proto::Login>(visit.request);
        visit.journalled = true;
        co_await attend_route(visit, request, log_in_now);
    } else if (visit.type == FrameType::control) {
        const auto request = decode<proto::Control>(visit.request);
        const auto serve = [](const auto&, Route& route, const proto::Control& what) {
            return control(route, what);
        };
        if (request.verb == proto::Control::Verb::exit) {
            end_clients_of(request.control_path);
        }
        co_await attend_route(visit, request, serve);
    } else {
        const bool is_helper = visit.type == FrameType::attach;
        visit.control_path = is_helper ? decode<proto::Attach>(visit.request).control_path : "";
        if (is_helper && helpers_ >= descriptor_limit() / 8) {
            proto::fail("too many ControlPath helpers of an older release are attached");
        }
        helpers_ += is_helper ? 1 : 0;
        const AtExit leave([&] { helpers_ -= is_helper ? 1 : 0; });
        const Service service = [&](std::shared_ptr<Caller> caller) {
            return serve_here(visit, std::move(caller));
        };
        co_await attend(visit, lane_, service);
    }
}

Task<> FrontDesk::attend(Visit& visit, Lane lane, const Service& service) {
    visit.lane = lane;
    const auto listed = with_control_path_.insert(with_control_path_.end(), &visit);
    const AtExit unlist([&] { with_control_path_.erase(listed); });
    co_await run_on(lane, attend_there(visit, lane, service));
}

Task<> FrontDesk::attend_there(Visit& visit, Lane lane, const Service& service) {
    const auto caller = std::make_shared<Caller>(lane, std::move(visit.socket), visit.identity, journal_);
    bool ended = false;
    Signal ending;
    const Job job(
        lane,
        conclude(service(caller), caller, journal_, visit.journalled ? visit.identity : Caller::Identity()),
        [&](const std::exception_ptr&) {
            ended = true;
            ending.notify();
        });
    caller->on_hang_up([&] { job.cancel(); });
    *visit.dismiss = [&] {
        caller->send(proto::Failed{proto::Cause::other, "ended by -O exit"});
        job.cancel();
    };
    while (!ended) {
        co_await ending.wait_uncancelled();
    }
    *visit.dismiss = nullptr;
    caller->close();
}

void FrontDesk::end_clients_of(const std::string& control_path) {
    for (const Visit* visit : with_control_path_) {
        if (!control_path.empty() && visit->control_path == control_path) {
            post(visit->lane, [dismiss = visit->dismiss] {
                if (*dismiss) {
                    (*dismiss)();
                }
            });
        }
    }
}

Task<std::string> FrontDesk::serve_here(const Visit& visit, std::shared_ptr<Caller> caller) {
    switch (visit.type) {
    case FrameType::status_query: {
        const auto query = decode<proto::StatusQuery>(visit.request);
        co_return to_frame(co_await status(query));
    }
    case FrameType::logout: {
        const auto request = decode<proto::Logout>(visit.request);
        co_return to_frame(co_await logout(request));
    }
    case FrameType::relay_prompt: {
        const auto request = decode<proto::RelayPrompt>(visit.request);
        proto::Answer answer = co_await relay_prompt(request);
        const AtExit wipe([&] { proto::wipe(answer.text); });
        co_return to_frame(answer);
    }
    case FrameType::stop:
        stop_(decode<proto::Stop>(visit.request).force);
        co_return to_frame(proto::Done{static_cast<std::uint32_t>(clients() - 1)});
    case FrameType::reload: reload(); co_return to_frame(proto::Done{0, proto::settings_path()});
    case FrameType::hand_over: {
        const auto note = decode<proto::HandOver>(visit.request);
        journal_.hand_over({note.destination, caller->pid(), note.reason});
        break;
    }
    case FrameType::attach:
        while (true) {
            co_await caller->changed().wait();
        }
    default:
        proto::fail("this daemon, ", BROKER_RELEASE,
                    ", does not know that request; `broker stop` makes way for a newer one");
    }
    co_return to_frame(proto::Done());
}

void FrontDesk::reload() {
    pool_.apply(Settings::load(proto::settings_path()));
    log::info("reloaded ", proto::settings_path());
}

Task<proto::Status> FrontDesk::status(proto::StatusQuery query) {
    proto::Status status{static_cast<std::uint32_t>(::getpid()), proto::own_executable(), BROKER_RELEASE,
                         age_of(started_)};
    const std::function<void(Route&)> describe = [&](const Route& route) {
        route.describe(status, query.commands);
    };
    co_await visit_routes(pool_.routes(), describe);
    journal_.describe(status);
    co_return status;
}

Task<proto::Done> FrontDesk::logout(proto::Logout request) {
    auto routes = pool_.routes();
    std::erase_if(routes, [&](const auto& route) {
        return !request.hosts.empty() &&
               std::ranges::none_of(request.hosts, [&](const proto::Address& pattern) {
                   return pattern.selects(route->address, route->names());
               });
    });
    proto::Done done;
    const std::function<void(Route&)> close = [&](Route& route) {
        done.status += route.close("logged out") ? 1 : 0;
    };
    co_await visit_routes(routes, close);
    co_return done;
}

Task<proto::Answer> FrontDesk::relay_prompt(proto::RelayPrompt request) {
    using Kind = proto::Prompt::Kind;
    const auto attendant = pool_.relayed_attendant(request.token);
    proto::Answer answer;
    if (attendant) {
        // A hop writes its own prompts, so one that passes for a host key question gets only such an answer.
        const bool is_confirmation = request.text.starts_with("The authenticity of host") ||
                                     request.text.starts_with("Please type 'yes'");
        const proto::Prompt prompt{is_confirmation ? Kind::confirmation : Kind::hidden, request.text};
        if (const auto secret = co_await attendant->ask(prompt)) {
            const bool agrees = secret->view() == "yes" || secret->view().starts_with("SHA256:");
            answer = {true, std::string(is_confirmation && !agrees ? "no" : secret->view())};
        }
    }
    co_return answer;
}

} // namespace broker
