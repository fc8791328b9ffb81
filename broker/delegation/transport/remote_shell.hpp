#pragma once

#include "broker/delegation/transport/shim_request.hpp"
#include "broker/pool/leased_channel.hpp"

namespace broker {

/// `sh` on a source host, which reads a script from its stdin. That works under any login shell, and keeps
/// the script off the command line. It never waits: its user calls flush() when the channel changes.
class RemoteShell {
public:
    /// Why a host gave no greeting.
    static constexpr std::string_view no_shell = "it does not run sh, perhaps because of a forced command";

    /// `command` is for a program of ours that reads its source and greets in the same way.
    RemoteShell(LeasedChannel session, Duration greeting_timeout, std::string_view command = "exec sh");

    void send(std::string_view text) { unsent_.append(text); }
    void flush() { unsent_.consume(channel().write(unsent_.view())); }
    [[nodiscard]] std::size_t backlog() const { return unsent_.size(); }

    /// The words after `ssh-broker-ready`, which a script prints on a line of its own. It skips whatever the
    /// login shell has printed before that. Nothing until it has come.
    std::optional<proto::Strings> take_greeting();
    /// Whether to stop waiting for that.
    [[nodiscard]] bool will_not_greet() const { return has_ended() || Clock::now() >= greeting_deadline_; }
    [[nodiscard]] Time greeting_deadline() const { return greeting_deadline_; }

    /// Sends what is waiting, and waits for the greeting. False if none comes, not counting an outage. It
    /// takes over the channel's on_change.
    Task<bool> await_greeting();

    [[nodiscard]] std::size_t exec_request() const { return exec_request_; }

    /// The next report from stdout, if it is complete. Fails if it is garbled.
    std::optional<ShimRequest> take_request();

    [[nodiscard]] LeasedChannel& session() { return session_; }
    [[nodiscard]] Channel& channel() const { return *session_.channel; }

private:
    [[nodiscard]] bool has_ended() const;

    LeasedChannel session_;
    std::size_t exec_request_;
    Time greeting_deadline_;
    proto::ByteQueue unsent_;
};

} // namespace broker
