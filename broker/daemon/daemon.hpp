#pragma once

#include "broker/daemon/dispatcher.hpp"
#include "broker/daemon/listener.hpp"

namespace broker {

/// The daemon's life: it accepts clients until it is stopped, orphaned or long idle, and then lets the
/// running commands finish.
class Daemon {
public:
    Daemon(Settings settings, Listener listener);

    /// Returns when it is over.
    void run();

private:
    Task<> accept_clients();
    Task<> watch();
    Task<> wind_down();
    void stop(const std::string& reason, bool force);

    ExecutorPool executors_;
    Pool pool_;
    Listener listener_;
    Dispatcher dispatcher_;
    std::size_t max_clients_;
    Time last_needed_ = Clock::now();
    bool stopping_ = false;
    bool forced_ = false;
    Condition stop_requested_;
    Job acceptor_;
};

} // namespace broker
