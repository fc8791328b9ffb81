#include "broker/daemon/daemon.hpp"

#include "broker/async/network.hpp"
#include "broker/log/log.hpp"
#include "broker/pool/descriptors.hpp"

#include <csignal>
#include <thread>

namespace broker {
namespace {

constexpr unsigned max_executors = 8;

} // namespace

Daemon::Daemon(Settings settings, Listener listener)
    : executors_(std::clamp(std::thread::hardware_concurrency(), 2U, max_executors),
                 [](const std::string& failure) { log::warning(failure); }),
      pool_(executors_, std::move(settings)), listener_(std::move(listener)),
      dispatcher_(executors_.first(), pool_, [this](bool force) { stop("asked to", force); }),
      // Further clients wait in the socket's backlog, so that those inside have descriptors to connect with.
      max_clients_(std::max<std::size_t>(descriptor_limit() / 2, 16) - 12) {}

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
    acceptor_ = Job(executors_.first(), accept_clients(), [this](const std::exception_ptr& error) {
        listener_.close();
        stop(failure_text(error).value_or(""), false);
    });
    const Job life(executors_.first(), watch(), [this](const std::exception_ptr&) { executors_.stop(); });
    executors_.run();
}

Task<> Daemon::accept_clients() {
    while (true) {
        while (dispatcher_.clients() >= max_clients_) {
            co_await dispatcher_.changed().wait();
        }
        co_await pool_.make_room();
        dispatcher_.admit(co_await accept_from(listener_.fd()));
        last_needed_ = Clock::now();
    }
}

void Daemon::stop(const std::string& reason, bool force) {
    if (!std::exchange(stopping_, true)) {
        log::info("stopping: ", reason);
    }
    forced_ = forced_ || force;
    // A client that was not yet welcomed sees the socket close, and starts a new daemon.
    listener_.give_up_name();
    acceptor_.cancel();
    stop_requested_.notify();
    dispatcher_.changed().notify();
}

Task<> Daemon::watch() {
    while (!stopping_) {
        co_await stop_requested_.wait(Clock::now() + 1s);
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
    co_await pool_.wind_down();
    while (dispatcher_.clients() > 0 && !forced_) {
        co_await dispatcher_.changed().wait();
    }
    co_await visit_routes(pool_.routes(), close);
    // Long enough for the final frames to reach their clients.
    for (const Time deadline = Clock::now() + 500ms; dispatcher_.clients() > 0 && Clock::now() < deadline;) {
        co_await dispatcher_.changed().wait(deadline);
    }
    log::info("stopped");
}

} // namespace broker
