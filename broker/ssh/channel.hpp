#pragma once

#include "broker/ssh/numbers.hpp"
#include "broker/ssh/window.hpp"

#include <functional>

namespace broker {

/// Where a connection's channels send their messages.
class Wire {
public:
    virtual ~Wire() = default;
    /// Sends `head` and `body` as one message. It never fails: a lost connection is reported by itself.
    virtual void send(std::string_view head, std::string_view body) = 0;
    /// Whether bulk data should wait its turn.
    [[nodiscard]] virtual bool congested() const = 0;
};

/// One channel (RFC 4254 section 5), without I/O. Received data waits here, and the server gets more window
/// only for what consumed() reports, so a slow reader stalls this channel alone.
/// Every method is harmless once the channel is closed.
class Channel {
public:
    enum class State : std::uint8_t { opening, offered, open, refused, closed };

    Channel(Wire& wire, WindowBudget& budget, std::uint32_t id) : wire_(&wire), id_(id), window_(budget) {}

    /// Called when anything below changes. It must only wake someone.
    void on_change(std::function<void()> callback) { callback_ = std::move(callback); }

    /// Holds an object until the server has let go of the channel.
    void keep(std::shared_ptr<void> object) { kept_ = wire_ != nullptr ? std::move(object) : nullptr; }

    [[nodiscard]] State state() const { return state_; }
    /// Nothing more will come.
    [[nodiscard]] bool gone() const { return released() || !error_.empty(); }
    /// Why it was refused, aborted or lost with its connection. Empty after an orderly close.
    [[nodiscard]] const std::string& error() const { return error_; }

    /// Confirms a channel that the server offered.
    void accept();

    void notify(std::string_view request, std::string_view arguments);
    /// Sends a request that wants a reply, and gives its number for reply().
    std::size_t request(std::string_view request, std::string_view arguments);
    [[nodiscard]] std::optional<bool> reply(std::size_t number) const;

    /// Sends as much as the server's window and the connection's fairness allow, and says how much.
    std::size_t write(std::string_view bytes);
    void write_eof();

    proto::ByteQueue& output() { return output_; }
    proto::ByteQueue& errors() { return errors_; }
    /// Reports that bytes from output() or errors() have reached their final reader.
    void consumed(std::size_t size);
    /// Takes bytes off output(), and reports them as consumed.
    void drop_output(std::size_t size) {
        output_.consume(size);
        consumed(size);
    }

    [[nodiscard]] bool eof() const { return eof_; }
    /// All of its output has come, and been taken.
    [[nodiscard]] bool drained() const { return (eof_ || gone()) && output_.empty(); }
    [[nodiscard]] std::optional<std::uint32_t> exit_status() const { return exit_status_; }
    [[nodiscard]] const std::string& exit_signal() const { return exit_signal_; }
    [[nodiscard]] bool exited() const { return exit_status_ || !exit_signal_.empty(); }

    /// The status as a local process would exit with it, or 255 if none came.
    [[nodiscard]] std::uint32_t exit_code() const;

    /// Closes, refuses or abandons the channel, as its state requires.
    void close();

    /// Ends it as if its connection were lost, and leaves the connection to the other channels. What has
    /// arrived can still be read.
    void abort(const std::string& reason);

private:
    friend class Multiplexer;

    void open(std::string_view type, std::string_view arguments);
    void learn_peer(proto::Reader& message);
    void receive(Message number, proto::Reader& message);
    void receive_open_reply(Message number, proto::Reader& message);
    void receive_data(proto::ByteQueue& queue, std::string_view data);
    void receive_request(proto::Reader& message);
    void send_close();
    void give_turn();
    void end(State state, std::string error);
    void changed() const;

    /// The server has let go of it too.
    [[nodiscard]] bool released() const { return state_ == State::refused || state_ == State::closed; }
    [[nodiscard]] bool may_send() const { return state_ == State::open && !closing_; }
    [[nodiscard]] proto::Writer header(Message number) const { return begin(number).u32(peer_id_); }

    /// What one channel may send while others wait.
    static constexpr std::size_t turn_bytes = 128 << 10;

    Wire* wire_;
    std::uint32_t id_;
    std::uint32_t peer_id_ = 0;
    State state_ = State::opening;
    bool is_session_ = false;
    bool closing_ = false;
    bool eof_ = false;
    bool eof_sent_ = false;
    bool wants_turn_ = false;
    Time opened_ = Clock::now();
    ReceiveWindow window_;
    std::size_t peer_window_ = 0;
    std::size_t peer_packet_bytes_ = 0;
    std::size_t turn_left_ = turn_bytes;
    std::size_t requests_ = 0;
    std::vector<bool> replies_;
    proto::ByteQueue output_;
    proto::ByteQueue errors_;
    std::optional<std::uint32_t> exit_status_;
    std::string exit_signal_;
    std::string error_;
    std::function<void()> callback_;
    std::shared_ptr<void> kept_;
};

/// The user's hold on a channel. Letting go closes it.
class ChannelHandle {
public:
    ChannelHandle() = default;
    explicit ChannelHandle(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}
    ChannelHandle(ChannelHandle&&) noexcept = default;
    ChannelHandle& operator=(ChannelHandle&& other) noexcept {
        const ChannelHandle old(std::exchange(channel_, std::move(other.channel_)));
        return *this;
    }
    ~ChannelHandle() {
        if (channel_) {
            channel_->close();
        }
    }

    Channel* operator->() const { return channel_.get(); }
    Channel& operator*() const { return *channel_; }
    explicit operator bool() const { return channel_ != nullptr; }

private:
    std::shared_ptr<Channel> channel_;
};

} // namespace broker
