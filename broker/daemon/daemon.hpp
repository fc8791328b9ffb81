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
    Task<> accept_clients(int listener);
    Task<> watch();
    Task<> wind_down();
    void stop(const std::string& reason, bool force);
    Task<proto::Restarted> restart(bool force);
    Task<proto::Restarted> hand_over(bool force);
    [[noreturn]] void fail_to_restart(const proto::Failure& failure) const;
    void step_aside(std::uint32_t successor);
    void listen_while_finishing();
    Task<> serve_last_clients();

    const OwnProgram program_;
    ExecutorPool executors_;
    Pool pool_;
    Listener listener_;
    std::optional<Listener> side_listener_; ///< once it is finishing
    Dispatcher dispatcher_;
    std::size_t max_clients_;
    Time last_needed_ = Clock::now();
    bool accepting_ = false;
    bool stopping_ = false;
    bool restarting_ = false;
    bool serves_last_clients_ = false;
    bool forced_ = false;
    Condition stop_requested_;
    Condition acceptor_ended_;
    Job acceptor_;
    Job side_acceptor_;
};

} // namespace broker
