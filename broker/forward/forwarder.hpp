#pragma once

#include "broker/async/job.hpp"
#include "broker/pool/lease.hpp"

namespace broker {

/// One caller's forwards on one connection: `-L`, `-R` and `-D`. Destroying it ends them all, with the
/// connections that they carry. It lives on the connection's executor.
class Forwarder {
public:
    Forwarder(const Executor& executor, const Lease& beside, std::shared_ptr<Prompter> prompter);
    Forwarder(const Forwarder&) = delete;
    Forwarder& operator=(const Forwarder&) = delete;
    ~Forwarder();

    /// Starts a forward, and gives the port that it listens on. Fails if it cannot listen.
    Task<std::uint16_t> add(proto::Forward forward, proto::Forwards options);

    /// Lets the server reach the agent at this socket, for as long as anyone holds the result. The server
    /// does not say which session an agent channel is for, so the callers on a connection share one
    /// forwarder.
    static std::shared_ptr<void> share_agent(const Executor& executor, const Lease& beside,
                                             const std::string& socket);

    /// Stops listening, and waits for the connections that are still open, as OpenSSH does when a command
    /// ends.
    Task<> finish();

    /// Stops listening, and lets the open connections run on unowned.
    static void wind_down(std::unique_ptr<Forwarder> forwarder);

private:
    /// What the coroutines share with the Forwarder, which they may outlive by a moment.
    struct Shared;
    using Carrier = std::function<Task<>(ChannelHandle)>;

    Task<> listen_locally(proto::Forward forward, proto::Forwards options);
    Task<std::uint16_t> listen_remotely(proto::Forward forward, std::vector<proto::Socket> permitted);
    void accept_channels(const std::string& type, const proto::Socket& place, const Carrier& carry);
    void stop_listening();

    Executor executor_;
    std::shared_ptr<Shared> shared_;
    std::vector<Job> listeners_;
    std::vector<std::shared_ptr<Multiplexer::Acceptor>> acceptors_;
    proto::Strings socket_files_;
};

} // namespace broker
