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

    /// Sends a request to the daemon at a socket, as a client of that version, and waits for its welcome.
    /// Nothing if none is running there. If that takes longer than `timeout` it fails, and the request is
    /// never acted on. See daemons.hpp for the usual ways in.
    static std::optional<DaemonLink> greet(const std::string& socket, const proto::Hello& hello,
                                           const std::string& request,
                                           std::chrono::seconds timeout = min_timeout);

    /// Only the welcome, with no request.
    static std::optional<proto::Welcome> identify(const std::string& socket);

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

    /// The same, but nothing if the daemon has gone. Fails if it says nothing for this long.
    std::optional<proto::Frame> await_frame_for(std::chrono::seconds timeout);

    /// For a poll loop: what to wait for, what to do with the result, and the frames that it brought.
    [[nodiscard]] pollfd interest() const;
    void on_ready(short events);
    std::optional<proto::Frame> next_frame();
    void flush();
    [[nodiscard]] std::size_t backlog() const { return output_.size(); }
    [[nodiscard]] bool ended() const { return ended_; }

    [[nodiscard]] const proto::Welcome& daemon() const { return welcome_; }

    /// The message in a frame. A frame that reports a failure is thrown.
    template <class Message>
    static Message expect(const proto::Frame& frame) {
        check(frame, Message::type);
        return proto::decode<Message>(frame.payload);
    }
    template <class Message>
    Message await() {
        return expect<Message>(await_frame());
    }

    [[noreturn]] static void fail_lost();

private:
    explicit DaemonLink(proto::Fd socket) : socket_(std::move(socket)) {}
    static void check(const proto::Frame& frame, proto::FrameType expected);
    /// `welcome` or `busy`. Nothing if the daemon hangs up.
    std::optional<proto::FrameType> await_greeting(const std::string& path, std::chrono::seconds timeout);
    std::optional<proto::Frame> await_frame_or_end();

    proto::Fd socket_;
    proto::ByteQueue input_;
    proto::ByteQueue output_;
    std::size_t taken_ = 0;
    proto::Welcome welcome_;
    bool ended_ = false;
};

} // namespace client
