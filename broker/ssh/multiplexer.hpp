#pragma once

#include "broker/ssh/channel.hpp"
#include "proto/messages.hpp"

#include <list>
#include <map>

namespace broker {

/// The connection protocol (RFC 4254), without I/O: it routes messages to channels, and matches global
/// requests with their replies. Any number of opens and requests may be in flight.
class Multiplexer {
public:
    /// Gets the reply's data, or nothing for a refusal or a lost connection.
    using ReplyHandler = std::function<void(std::optional<std::string_view>)>;

    /// Takes the channels that the server opens for a forward.
    struct Acceptor {
        std::string type;
        proto::Socket place;
        std::function<void(ChannelHandle)> accept;
    };

    explicit Multiplexer(Wire& wire) : wire_(wire) {}
    Multiplexer(const Multiplexer&) = delete;
    Multiplexer& operator=(const Multiplexer&) = delete;
    ~Multiplexer() { abort("the connection was closed"); }

    ChannelHandle open(std::string_view type, std::string_view arguments = {});
    /// Opens a channel to a TCP port or Unix socket that the server can reach.
    ChannelHandle open_tunnel(const proto::Socket& destination, const proto::Socket& origin = {});

    void request(std::string_view name, std::string_view arguments, ReplyHandler handler);

    /// Sends a request whose only purpose is to be answered. With `timed`, it measures the round trip.
    void probe(bool timed);

    /// The acceptor serves for as long as it lives. Other channels from the server are refused.
    void listen(const std::shared_ptr<Acceptor>& acceptor);

    /// The host keys that an OpenSSH server names just after a login, as strings, once it has.
    [[nodiscard]] const std::optional<std::string>& announced_host_keys() const {
        return announced_host_keys_;
    }
    /// Frees them, and takes no others.
    void drop_announced_host_keys() { announced_host_keys_ = std::string(); }

    /// Fails if the message breaks the protocol.
    void receive(std::string_view message);

    /// The wire has room again: every waiting channel gets a turn.
    void resume();

    /// Ends every channel and request. Safe to call twice.
    void abort(const std::string& reason);

    [[nodiscard]] std::size_t open_sessions() const;
    [[nodiscard]] std::size_t peak_sessions() const { return peak_sessions_; }
    [[nodiscard]] std::size_t closed_sessions() const { return closed_sessions_; }
    [[nodiscard]] Duration round_trip() const { return round_trip_; }

private:
    struct PendingRequest {
        ReplyHandler handler;
        std::optional<Time> sent;
    };

    std::shared_ptr<Channel> add_channel();
    void receive_reply(std::optional<std::string_view> data);
    void receive_open(proto::Reader& message);
    void receive_for_channel(Message number, proto::Reader& message);
    void measure(Time sent);

    Wire& wire_;
    WindowBudget budget_;
    std::map<std::uint32_t, std::shared_ptr<Channel>> channels_;
    std::list<PendingRequest> pending_;
    std::vector<std::weak_ptr<Acceptor>> acceptors_;
    std::optional<std::string> aborted_;
    std::optional<std::string> announced_host_keys_;
    std::uint32_t next_id_ = 0;
    std::size_t peak_sessions_ = 0;
    std::size_t closed_sessions_ = 0;
    Duration round_trip_{0};
};

} // namespace broker
