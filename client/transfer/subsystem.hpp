#pragma once

#include "client/link/conversation.hpp"

#include <deque>

namespace client::transfer {

/// A host's sftp subsystem as a stream of bytes each way, through the daemon.
class Subsystem {
public:
    using Receiver = std::function<void(std::string_view)>;

    Subsystem(const proto::Run& request, const Given& given, const Reporter& reporter)
        : conversation_(request, reporter, given) {}
    Subsystem(const Subsystem&) = delete;
    Subsystem& operator=(const Subsystem&) = delete;
    ~Subsystem();

    /// Fails with Cause::needs_openssh only while nothing has been sent.
    proto::Started await_start() { return conversation_.await<proto::Started>(); }

    /// Only queues. The caller bounds what it has unanswered.
    void send(std::string bytes) { queued_.push_back(std::move(bytes)); }

    /// For a poll loop: sends what it may and says what to wait for, then takes the result.
    pollfd flush();
    void on_ready(short events) { conversation_.link().on_ready(events); }

    /// Passes on what has arrived. Fails if nothing more can come, unless it has passed something on just
    /// now.
    void deliver(const Receiver& receiver);

private:
    bool handle(const proto::Frame& frame, const Receiver& receiver);
    void fill_link();

    Conversation conversation_;
    std::deque<std::string> queued_;
    std::size_t credit_bytes_ = proto::initial_credit_bytes;
    std::optional<std::string> end_; ///< why nothing more will come
};

} // namespace client::transfer
