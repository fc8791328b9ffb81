#pragma once

#include "proto/base/fd.hpp"
#include "proto/messages.hpp"

#include <poll.h>

namespace client {

/// A connection to the daemon, which carries one request.
class DaemonLink {
public:
    /// Even a busy daemon says welcome within this.
    static constexpr std::chrono::seconds min_timeout{5};

    /// Sends a request, starting the daemon if need be, and returns once the daemon has taken it up. If that
    /// takes longer than `timeout` it fails, and the request is never acted on.
    static DaemonLink open(const std::string& request, std::uint32_t verbosity = 0,
                           std::chrono::seconds timeout = min_timeout);

    /// The same, but nothing if no daemon is running.
    static std::optional<DaemonLink> open_if_running(const std::string& request);

    /// Sends a request to the daemon at one of daemon_sockets(), in that daemon's own version of the
    /// protocol. Only for requests that every version reads alike. Nothing if none is running there.
    static std::optional<DaemonLink> open_any_version(const std::string& socket, const std::string& request);

    template <class Message>
    void send(const Message& message) {
        output_.append(proto::to_frame(message));
    }
    void send(proto::FrameType type, std::string_view payload);

    /// Reads up to `limit` bytes from a descriptor straight into an input frame. Gives what read() did.
    ssize_t send_input_from(int fd, std::size_t limit);

    /// Sends at once, and leaves no copy behind.
    void send_secret(const std::optional<std::string>& answer);

    /// Waits for the next frame, which stays valid until the one after is asked for. Fails if the daemon has
    /// gone.
    proto::Frame await_frame();

    /// For a poll loop: what to wait for, what to do with the result, and the frames that it brought.
    [[nodiscard]] pollfd interest() const;
    void on_ready(short events);
    std::optional<proto::Frame> next_frame();
    void flush();
    [[nodiscard]] std::size_t backlog() const { return output_.size(); }
    [[nodiscard]] bool ended() const { return ended_; }

    [[nodiscard]] unsigned daemon_pid() const { return daemon_pid_; }

    /// Fails with Cause::needs_openssh if the daemon is too old for a guarded request.
    void check_knows_guards() const;

    [[noreturn]] static void fail_lost();

private:
    enum class Start : std::uint8_t { if_needed, never };

    explicit DaemonLink(proto::Fd socket) : socket_(std::move(socket)) {}
    static std::optional<DaemonLink> reach(const std::string& request, std::uint32_t verbosity, Start start,
                                           std::chrono::seconds timeout);
    /// Gives the daemon's version, or nothing if it hung up.
    std::optional<std::uint32_t> greet(const std::string& path, const proto::Hello& hello,
                                       const std::string& request, std::chrono::seconds timeout);
    std::optional<proto::Frame> await_frame_or_end();

    proto::Fd socket_;
    proto::ByteQueue input_;
    proto::ByteQueue output_;
    std::size_t taken_ = 0;
    unsigned daemon_pid_ = 0;
    bool knows_guards_ = false;
    bool ended_ = false;
};

} // namespace client
