#include "broker/session/control.hpp"

#include "broker/forward/forwarder.hpp"
#include "broker/pool/leased_channel.hpp"
#include "broker/pool/route_status.hpp"
#include "broker/session/persistence.hpp"

namespace broker {
namespace {

using proto::cat;
using Verb = proto::Control::Verb;

/// What `-O forward` has set up on a connection, by ControlPath and forward. It lasts until cancelled.
struct ControlForwards : std::map<std::pair<std::string, std::string>, std::shared_ptr<Forwarder>> {};

[[noreturn]] void fail_unheld(const Route& route) {
    proto::fail("no connection to ", route.address.text(), " is held");
}

/// A master that no longer answers is not running, so each connection must prove itself.
Task<std::string> check(Route& route, const proto::Control& request) {
    const auto connections = route.connections_for(request.control_path);
    const Duration timeout = request.target.host.connect_timeout;
    const Time deadline = Clock::now() + std::min<Duration>(timeout, 5s);
    bool silent = false;
    for (const auto& pooled : connections) {
        if (!pooled->connection().closed()) {
            if (co_await pooled->connection().prove_alive(
                    std::max<Duration>(deadline - Clock::now(), 100ms))) {
                co_return cat("Master running (pid=", ::getpid(), ')');
            }
            silent = silent || pooled->connection().silent();
        }
    }
    if (silent) {
        proto::fail("the connection to ", route.address.text(), " does not answer");
    }
    fail_unheld(route);
}

std::string find_master(const Route& route, const std::string& control_path) {
    const auto open = route.connections();
    const bool found =
        std::ranges::any_of(open, [&](const auto& pooled) { return pooled->masters.contains(control_path); });
    return found ? "found" : "";
}

std::string stop(Route& route, const proto::Control& request, std::string_view confirmation) {
    if (route.connections().empty()) {
        if (request.to_master) {
            return std::string(confirmation);
        }
        fail_unheld(route);
    }
    std::vector<Id> spared;
    for (const auto& pooled : route.connections()) {
        end_master(*pooled, request.control_path);
        if (request.to_master) {
            pooled->masters.erase(request.control_path);
            pooled->connection().wake_waiters();
        }
        if (request.spares_masters && pooled->has_master_besides(request.control_path)) {
            spared.push_back(pooled->state().id);
        }
    }
    return route.scheduler().retire_all(spared) == 0 || !spared.empty()
               ? std::string(confirmation)
               : cat("Kept the connection to ", route.address.text(),
                     ", which only a person could rebuild; `broker logout` closes it.");
}

Task<std::string> add_forwards(std::shared_ptr<Caller> caller, Route& route, const proto::Control& request) {
    const AcquireRequest acquisition{
        .target = request.target, .prompter = std::make_shared<NoPrompter>(caller), .use = Use::tunnel};
    const auto lease = co_await route.borrow(acquisition, request.control_path);
    if (!lease) {
        fail_unheld(route);
    }
    proto::Strings allocated;
    for (const auto& forward : request.forwards.list) {
        const std::pair key(request.control_path, proto::encode(forward));
        if (master_has_forward(route, request.control_path, forward) ||
            std::ranges::any_of(route.connections(), [&](const auto& pooled) {
                return pooled->template attached<ControlForwards>().contains(key);
            })) {
            continue;
        }
        auto forwarder =
            std::make_unique<Forwarder>(route.executor(), *lease, std::make_shared<NoPrompter>());
        if (const std::uint16_t port = co_await forwarder->add(forward, request.forwards);
            port != forward.listen.port) {
            allocated.push_back(cat(port));
        }
        if (lease->connection().closed()) {
            fail_unheld(route);
        }
        lease->pooled().attached<ControlForwards>()[key] =
            std::shared_ptr<Forwarder>(forwarder.release(), [](Forwarder* cancelled) {
                Forwarder::wind_down(std::unique_ptr<Forwarder>(cancelled));
            });
    }
    co_return proto::join(allocated, "\n");
}

template <class Predicate>
std::size_t drop_forwards(const Route& route, Predicate matches) {
    std::size_t dropped = 0;
    for (const auto& pooled : route.connections()) {
        dropped += std::erase_if(pooled->attached<ControlForwards>(),
                                 [&](const auto& entry) { return matches(entry.first); });
    }
    return dropped;
}

void cancel_forwards(const Route& route, const proto::Control& request) {
    for (const auto& forward : request.forwards.list) {
        const auto is_meant = [&](const auto& key) {
            return key.second == proto::encode(forward) &&
                   (!request.to_master || key.first == request.control_path);
        };
        if (master_has_forward(route, request.control_path, forward)) {
            cancel_masters_forward(route, request.control_path, forward);
        } else if (drop_forwards(route, is_meant) == 0) {
            proto::fail("no forward from ", forward.listen.text(), " was set up with -O forward");
        }
    }
}

std::vector<std::shared_ptr<Route>> jump_routes(Pool& pool, proto::Target target) {
    std::vector<std::shared_ptr<Route>> jumps;
    while (!target.jumps.empty()) {
        target = target.last_jump();
        jumps.push_back(pool.route_to(target));
    }
    return jumps;
}

/// Only if it was logged in to since `start`. One that was held before has a term of its own.
void expire_if_new(const std::shared_ptr<Route>& jump, Time start, Time deadline) {
    post(jump->executor(), [=] {
        if (const Time began = jump->scheduler().term().began; began >= start && began != never) {
            jump->scheduler().term().expire_by(deadline);
        }
    });
}

} // namespace

Task<proto::LoggedIn> log_in_now(Pool& pool, std::shared_ptr<Caller> caller, Route& route,
                                 const proto::Login& request) {
    const Time start = Clock::now();
    AcquireRequest acquisition = AcquireRequest::of(caller, request.target);
    acquisition.expires = request.expires;
    const auto jumps = jump_routes(pool, request.target);
    // Also if this login fails or is abandoned after theirs.
    const AtExit expire_jump_hosts([&] {
        for (const auto& jump : jumps) {
            expire_if_new(jump, start, request.expires ? Clock::now() + *request.expires : never);
        }
    });
    const auto lease = co_await acquire_live(route, acquisition);
    if (request.hold > 0s) {
        if (!pool.keeps_new_logins()) {
            proto::fail("the login to ", route.text(),
                        " is not held, as the daemon was restarted or stopped meanwhile; log in again");
        }
        route.scheduler().term().hold = request.hold;
        if (!caller->origin().run.forgets) {
            // Somebody wants it kept.
            route.forgetting = {};
            route.login.keep_brought_secrets();
        }
    }
    proto::LoggedIn done{.methods = lease->pooled().login.credentials.methods,
                         .was_held = lease->was_held,
                         .expires = time_left(route)};
    co_return done;
}

Task<proto::ControlDone> control(std::shared_ptr<Caller> caller, Route& route,
                                 const proto::Control& request) {
    proto::ControlDone done;
    const bool ends_master = request.verb == Verb::exit || (request.verb == Verb::stop && request.to_master);
    if (ends_master) {
        drop_forwards(route, [&](const auto& key) { return key.first == request.control_path; });
    }
    switch (request.verb) {
    case Verb::check: done.output = co_await check(route, request); break;
    case Verb::stop: done.output = stop(route, request, "Stop listening request sent."); break;
    case Verb::exit: done.output = stop(route, request, "Exit request sent."); break;
    case Verb::forward: done.output = co_await add_forwards(caller, route, request); break;
    case Verb::cancel: cancel_forwards(route, request); break;
    case Verb::find_master: done.output = find_master(route, request.control_path); break;
    default: proto::fail(proto::Cause::malformed, "that is no -O command");
    }
    co_return done;
}

} // namespace broker
