#include "broker/daemon/daemon.hpp"

#include "broker/async/network.hpp"
#include "broker/daemon/restart_losses.hpp"
#include "broker/daemon/succession.hpp"
#include "broker/log/log.hpp"
#include "broker/pool/descriptors.hpp"
#include "broker/pool/route_restart.hpp"
#include "proto/base/locations.hpp"

#include <csignal>
#include <thread>

namespace broker {
namespace {

constexpr unsigned max_executors = 8;
constexpr std::size_t max_control_clients = 4;
/// After a restart, a client that the old daemon has accepted gets this long to reach its connection.
constexpr Duration grace_for_last_clients = 5s;

/// Notes in `done` what it has saved.
Task<std::vector<SavedRoute>> save_routes(const Pool& pool, proto::Restarted& done) {
    std::vector<SavedRoute> routes;
    const std::function<void(Route&)> save = [&](Route& route) {
        auto saved = save_route(route);
        if (!saved) {
            return;
        }
        if (!proto::has(done.lost, route.text())) {
            ++done.logins;
            if (saved->was_connected) {
                done.connected.push_back(route.text());
            }
        }
        routes.push_back(std::move(*saved));
    };
    co_await visit_routes(pool.routes(), save);
    co_return routes;
}

} // namespace

Daemon::Daemon(Settings settings, Listener listener, const std::vector<SavedRoute>& inherited)
    : executors_(std::clamp(std::thread::hardware_concurrency(), 2U, max_executors),
                 [](const std::string& failure) { log::warning(failure); }),
      pool_(executors_, std::move(settings)), listener_(std::move(listener)),
      dispatcher_(executors_.first(), pool_, program_,
                  {[this](bool force) { stop("asked to", force); }, std::bind_front(&Daemon::restart, this)}),
      // Further callers are told to come again, so that those inside have descriptors to connect with.
      max_clients_(std::max<std::size_t>(descriptor_limit() / 2, 16) - 12) {
    for (const SavedRoute& route : inherited) {
        pool_.restore(route);
    }
}

void Daemon::run() {
    executors_.on_signals({SIGTERM, SIGINT, SIGHUP}, [this](int number) {
        if (number != SIGHUP) {
            stop("signalled", true);
            return;
        }
        try {
            dispatcher_.reload();
        } catch (const proto::Failure& failure) {
            log::warning("kept the old settings: ", failure.what());
        }
    });
    start_accepting();
    const Job life(executors_.first(), watch(), [this](const std::exception_ptr&) { executors_.stop(); });
    executors_.run();
}

void Daemon::start_accepting() {
    accepting_ = true;
    acceptor_ =
        Job(executors_.first(), accept_clients(listener_.fd()), [this](const std::exception_ptr& error) {
            accepting_ = false;
            acceptor_ended_.notify();
            if (const auto failure = failure_text(error)) {
                stop(*failure, false);
            }
            if (stopping_) {
                listener_.close();
            }
        });
}

Task<> Daemon::accept_clients(int listener) {
    while (true) {
        while (dispatcher_.clients() >= max_clients_ + max_control_clients) {
            co_await dispatcher_.changed().wait();
        }
        co_await pool_.make_room();
        proto::Fd client = co_await accept_from(listener);
        using enum Dispatcher::Room;
        dispatcher_.admit(std::move(client),
                          dispatcher_.clients() < max_clients_ ? for_anyone : for_control_only);
        last_needed_ = Clock::now();
    }
}

void Daemon::stop(const std::string& reason, bool force) {
    if (!std::exchange(stopping_, true)) {
        log::info("stopping: ", reason);
        listen_while_finishing();
    }
    forced_ = forced_ || force;
    serves_last_clients_ = false;
    // A client that was not yet welcomed sees the socket close, and starts a new daemon.
    listener_.remove_name();
    acceptor_.cancel();
    stop_requested_.notify();
    dispatcher_.changed().notify();
}

Task<proto::Restarted> Daemon::restart(bool force) {
    if (listener_.is_systemds()) {
        proto::fail("systemd runs this daemon, so its logins cannot be handed over. Run `broker stop`, which "
                    "lets running commands finish; systemd starts the installed one for the next call");
    }
    if (std::exchange(restarting_, true)) {
        proto::fail("a restart is already under way");
    }
    const AtExit over([this] { restarting_ = false; });
    co_await check_restart_losses(pool_, force);
    co_return co_await hand_over(force);
}

Task<proto::Restarted> Daemon::hand_over(bool force) {
    proto::Restarted done{.exe = program_.path()};
    std::optional<Successor> successor;
    try {
        program_.check_trustworthy();
        successor.emplace(executors_.first(), program_.path(), listener_.fd());
        const proto::Welcome welcome = co_await successor->await_welcome();
        done.pid = welcome.pid;
        done.release = welcome.release;
    } catch (const proto::Failure& failure) {
        fail_to_restart(failure);
    }

    // New clients wait in the socket's backlog, for whichever daemon goes on.
    acceptor_.cancel();
    while (accepting_) {
        co_await acceptor_ended_.wait_uncancelled();
    }
    pool_.set_handed_over(true);
    const AtExit carry_on([this] {
        pool_.set_handed_over(stopping_);
        stopping_ ? listener_.close() : start_accepting();
    });
    // Again, for the logins that were made while the successor started.
    done.lost = co_await check_restart_losses(pool_, force);
    const std::vector<SavedRoute> routes = co_await save_routes(pool_, done);
    try {
        co_await successor->hand_over(routes);
        if (stopping_) {
            proto::fail("stopped");
        }
        successor->let_go();
    } catch (const proto::Failure& failure) {
        fail_to_restart(failure);
    }
    step_aside(done.pid);
    co_return done;
}

void Daemon::fail_to_restart(const proto::Failure& failure) const {
    log::warning("no restart: ", failure.what());
    if (stopping_) {
        proto::fail("the daemon was stopped meanwhile");
    }
    proto::fail("the new daemon did not start, so the old one carries on: ", failure.what());
}

void Daemon::step_aside(std::uint32_t successor) {
    listener_.close();
    stop(proto::cat("succeeded by pid ", successor), false);
    serves_last_clients_ = true;
}

/// `logout`, `stop` and `-O exit` must still reach this daemon, so it takes a socket of its own.
void Daemon::listen_while_finishing() {
    if (dispatcher_.clients() == 0 || listener_.vanished()) {
        return;
    }
    try {
        side_listener_.emplace(proto::cat(proto::finishing_prefix(proto::socket_path()), ::getpid()));
        side_acceptor_ = Job(executors_.first(), accept_clients(side_listener_->fd()));
    } catch (const proto::Failure& failure) {
        log::warning("only a signal reaches this daemon now: ", failure.what());
    }
}

/// Keeps the logins for as long as a client of this daemon may still need one that it has no place on yet.
Task<> Daemon::serve_last_clients() {
    const Time grace_ends = Clock::now() + grace_for_last_clients;
    bool is_needed = true;
    bool has_said_so = false;
    const std::function<void(Route&)> look = [&](Route& route) {
        is_needed = is_needed || may_need_login(route);
    };
    while (dispatcher_.clients() > 0 && serves_last_clients_ && is_needed) {
        co_await dispatcher_.changed().wait(Clock::now() + 1s);
        const bool is_in_grace = Clock::now() < grace_ends;
        is_needed = is_in_grace;
        co_await visit_routes(pool_.routes(), look);
        if (is_needed && !is_in_grace && !std::exchange(has_said_so, true)) {
            log::info("keeping the logins, as a command from before the restart may still need one");
        }
    }
}

Task<> Daemon::watch() {
    while (!stopping_) {
        co_await stop_requested_.wait(Clock::now() + 1s);
        audit::record_long_runners();
        co_await pool_.make_room(); // for forwarded connections, which pass no other check
        if (dispatcher_.clients() > 0 || !pool_.routes().empty()) {
            last_needed_ = Clock::now();
        }
        if (listener_.vanished()) {
            stop("the socket has vanished", false);
        } else if (Clock::now() - last_needed_ > std::max<Duration>(pool_.settings()->exit_after(), 1s)) {
            stop("nothing is held", false);
        }
    }
    co_await wind_down();
}

Task<> Daemon::wind_down() {
    const std::function<void(Route&)> close = [](Route& route) { route.close("the broker was stopped"); };
    co_await serve_last_clients();
    co_await pool_.wind_down();
    while (dispatcher_.clients() > 0 && !forced_) {
        co_await dispatcher_.changed().wait();
    }
    if (side_listener_) {
        side_listener_->remove_name();
    }
    co_await visit_routes(pool_.routes(), close);
    // Long enough for the final frames to reach their clients.
    for (const Time deadline = Clock::now() + 500ms; dispatcher_.clients() > 0 && Clock::now() < deadline;) {
        co_await dispatcher_.changed().wait(deadline);
    }
    log::info("stopped");
}

} // namespace broker
