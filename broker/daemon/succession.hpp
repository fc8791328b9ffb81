#pragma once

#include "broker/async/child.hpp"
#include "broker/async/stream.hpp"
#include "broker/pool/saved_route.hpp"
#include "proto/messages.hpp"

/// Both ends of `broker restart`. The old daemon starts `brokerd --succeed` with a socket pair on its stdin
/// and the listening socket on its stdout. docs/development/protocol.md gives the exchange.
namespace broker {

/// The new daemon, as the old one sees it. It is killed unless it has been let go.
class Successor {
public:
    Successor(const Executor& executor, const std::string& program, int listener);

    /// It has started and has read its settings. These two fail with its complaint.
    Task<proto::Welcome> await_welcome();
    Task<> hand_over(const std::vector<SavedRoute>& routes);

    /// From now on it accepts the clients.
    void let_go();

private:
    Task<> send(std::string_view bytes, Time deadline);
    Task<std::string> receive(proto::FrameType type, Time deadline);
    Task<> fail_with_complaint();

    proto::Fd socket_;
    std::optional<Stream> replies_;
    std::optional<Stream> complaints_;
    std::optional<Child> child_;
    Condition changed_;
};

/// The old daemon, as the new one sees it. Its calls block, as nothing else is running yet.
class Predecessor {
public:
    Predecessor();

    proto::Fd take_listener() { return std::move(listener_); }
    std::vector<SavedRoute> receive_routes();
    /// Says that we are ready. Fails if the old daemon carries on after all.
    void await_leave();

private:
    proto::FrameType receive(std::string& payload);
    void send(std::string_view frame);

    proto::Fd socket_;
    proto::Fd listener_;
};

} // namespace broker
