#pragma once

#include "client/config/destination.hpp"
#include "client/link/daemons.hpp"
#include "client/link/local_operations.hpp"
#include "client/link/reporter.hpp"

#include <functional>

namespace client {

/// The client's side of one request: it shows notices, answers questions, and turns Failed into a failure.
class Conversation {
public:
    using Asker = std::function<std::optional<std::string>(const proto::Prompt&)>;

    /// `given` is for resolving a delegation rule's targets.
    template <class Request>
    Conversation(const Request& request, Reporter reporter, Given given = {})
        : reporter_(std::move(reporter)), given_(std::move(given)),
          link_(call_daemon(proto::to_frame(request), reporter_.verbosity(),
                            request.target.host.connect_timeout)) {}

    /// Replaces the usual asker, which leaves a jump host's password alone unless a person is watching.
    void ask_with(Asker asker) { asker_ = std::move(asker); }

    /// Waits for the first frame that handle() leaves to us.
    proto::Frame await_answer();
    template <class Message>
    Message await() {
        return DaemonLink::expect<Message>(await_answer());
    }

    /// False for a frame that is none of its business.
    bool handle(const proto::Frame& frame);

    DaemonLink& link() { return link_; }
    [[nodiscard]] const Reporter& reporter() const { return reporter_; }

private:
    std::optional<std::string> ask(const proto::Prompt& prompt);
    [[nodiscard]] proto::Resolved resolve(const proto::Address& address) const;

    Reporter reporter_;
    Given given_;
    DaemonLink link_;
    Asker asker_;
    LocalOperations local_;
    bool withheld_password_ = false;
};

/// Puts a request that needs no person to the daemon. Nothing if none is running.
template <class Answer, class Request>
std::optional<Answer> ask_running_daemon(const Request& request) {
    auto link = call_running_daemon(proto::to_frame(request));
    for (LocalOperations local; link;) {
        const proto::Frame frame = link->await_frame();
        if (frame.type != proto::FrameType::local_operation) {
            return DaemonLink::expect<Answer>(frame);
        }
        link->send(local.perform(proto::decode<proto::LocalOperation>(frame.payload)));
    }
    return std::nullopt;
}

} // namespace client
