#pragma once

#include "broker/daemon/dispatcher.hpp"
#include "broker/daemon/listener.hpp"

namespace broker {

/// The daemon's life: it accepts clients until it is stopped, succeeded, orphaned or long idle, and then lets
/// the running commands finish.
class Daemon {
public:
    Daemon(Settings settings, Listener listener, const std::vector<SavedRoute>& inherited);

    /// Returns when it is over.
    void run();

private:
    void start_accepting();
    Task<> accept_clients();
    Task<> watch();
    Task<> wind_down();
    void stop(const std::string& reason, bool force);
    Task<proto::Restarted> restart(bool force);
    Task<> hand_over(proto::Restarted& done);
    Task<> serve_last_clients();

    const OwnProgram program_;
    ExecutorPool executors_;
    Pool pool_;
    Listener listener_;
    Dispatcher dispatcher_;
    std::size_t max_clients_;
    Time last_needed_ = Clock::now();
    bool accepting_ = false;
    bool stopping_ = false;
    bool restarting_ = false;
    bool has_successor_ = false;
    bool forced_ = false;
    Condition stop_requested_;
    Condition acceptor_ended_;
    Job acceptor_;
};

} // namespace broker
