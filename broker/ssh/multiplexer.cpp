#include "broker/ssh/multiplexer.hpp"

namespace broker {
namespace {

constexpr std::size_t max_offered_channels = 4096;
constexpr std::uint32_t administratively_prohibited = 1;

proto::Socket place_of(std::string_view type, proto::Reader& arguments) {
    proto::Socket place;
    if (type == "forwarded-tcpip") {
        place.host = arguments.string();
        place.port = static_cast<std::uint16_t>(arguments.u32());
    } else if (type == "forwarded-streamlocal@openssh.com") {
        place.path = arguments.string();
    }
    return place;
}

} // namespace

std::shared_ptr<Channel> Multiplexer::add_channel() {
    std::erase_if(channels_, [](const auto& entry) { return entry.second->released(); });
    while (channels_.contains(next_id_)) {
        ++next_id_;
    }
    // Some servers keep a channel's number in a signed int.
    const std::uint32_t id = std::exchange(next_id_, (next_id_ + 1) % INT32_MAX);
    return channels_[id] = std::make_shared<Channel>(wire_, budget_, id);
}

ChannelHandle Multiplexer::open(std::string_view type, std::string_view arguments) {
    const auto channel = add_channel();
    if (aborted_) {
        channel->end(Channel::State::closed, *aborted_);
    } else {
        channel->open(type, arguments);
    }
    return ChannelHandle(channel);
}

ChannelHandle Multiplexer::open_tunnel(const proto::Socket& destination, const proto::Socket& origin) {
    proto::Writer arguments;
    if (!destination.path.empty()) {
        return open("direct-streamlocal@openssh.com",
                    arguments.string(destination.path).string("").u32(0).bytes());
    }
    arguments.string(destination.host).u32(destination.port);
    arguments.string(origin.host.empty() ? "127.0.0.1" : origin.host)
        .u32(origin.host.empty() ? UINT16_MAX : origin.port);
    return open("direct-tcpip", arguments.bytes());
}

void Multiplexer::request(std::string_view name, std::string_view arguments, ReplyHandler handler) {
    if (aborted_) {
        handler(std::nullopt);
        return;
    }
    pending_.push_back({std::move(handler), Clock::now()});
    wire_.send(begin(Message::global_request).string(name).boolean(true).bytes(), arguments);
}

void Multiplexer::probe(bool timed) {
    request("keepalive@openssh.com", {}, [](auto) {});
    if (!timed && !pending_.empty()) {
        pending_.back().sent.reset();
    }
}

void Multiplexer::listen(const std::shared_ptr<Acceptor>& acceptor) {
    std::erase_if(acceptors_, [](const auto& weak) { return weak.expired(); });
    acceptors_.push_back(acceptor);
}

void Multiplexer::receive(std::string_view message) {
    proto::Reader in(message);
    const Message number = number_of(in);
    if (number == Message::global_request) {
        const bool names_host_keys = in.string() == "hostkeys-00@openssh.com";
        if (in.boolean()) {
            wire_.send(begin(Message::request_failure).bytes(), {});
        }
        if (names_host_keys && !announced_host_keys_) {
            announced_host_keys_ = in.rest();
        }
    } else if (number == Message::request_success) {
        receive_reply(in.rest());
    } else if (number == Message::request_failure) {
        receive_reply(std::nullopt);
    } else if (number == Message::channel_open) {
        receive_open(in);
    } else if (number > Message::channel_open && number <= Message::channel_failure) {
        receive_for_channel(number, in);
    }
}

void Multiplexer::receive_reply(std::optional<std::string_view> data) {
    if (!pending_.empty()) {
        const PendingRequest answered = std::move(pending_.front());
        pending_.pop_front();
        if (answered.sent) {
            measure(*answered.sent);
        }
        answered.handler(data);
    }
}

void Multiplexer::receive_open(proto::Reader& message) {
    const auto type = message.string();
    proto::Reader peer(message.take(12));
    const proto::Socket place = place_of(type, message);
    for (const auto& weak : acceptors_) {
        const auto acceptor = weak.lock();
        if (acceptor && acceptor->type == type && acceptor->place == place &&
            channels_.size() < max_offered_channels) {
            const auto channel = add_channel();
            channel->learn_peer(peer);
            channel->state_ = Channel::State::offered;
            acceptor->accept(ChannelHandle(channel));
            return;
        }
    }
    wire_.send(begin(Message::channel_open_failure)
                   .u32(peer.u32())
                   .u32(administratively_prohibited)
                   .string("")
                   .string("")
                   .bytes(),
               {});
}

void Multiplexer::receive_for_channel(Message number, proto::Reader& message) {
    const std::uint32_t id = message.u32();
    const auto found = channels_.find(id);
    if (found == channels_.end() || found->second->released()) {
        return; // some servers answer a request after they have closed the channel
    }
    const auto channel = found->second;
    channel->receive(number, message);
    if (channel->is_session_ && number == Message::channel_open_confirmation) {
        measure(channel->opened_);
        peak_sessions_ = std::max(peak_sessions_, open_sessions());
    }
    if (channel->released()) {
        closed_sessions_ += channel->is_session_ && number == Message::channel_close ? 1 : 0;
        channels_.erase(id);
    }
}

void Multiplexer::measure(Time sent) {
    round_trip_ = Clock::now() - sent;
    budget_.best_round_trip =
        budget_.best_round_trip == 0s ? round_trip_ : std::min(budget_.best_round_trip, round_trip_);
}

void Multiplexer::resume() {
    for (const auto& [id, channel] : channels_) {
        channel->give_turn();
    }
}

void Multiplexer::abort(const std::string& reason) {
    aborted_ = aborted_.value_or(reason);
    for (const auto& [id, channel] : std::exchange(channels_, {})) {
        if (!channel->released()) {
            channel->end(Channel::State::closed, reason);
            channel->changed();
        }
    }
    for (const auto& request : std::exchange(pending_, {})) {
        request.handler(std::nullopt);
    }
}

std::size_t Multiplexer::open_sessions() const {
    return static_cast<std::size_t>(std::ranges::count_if(channels_, [](const auto& entry) {
        return entry.second->is_session_ && entry.second->state() == Channel::State::open;
    }));
}

} // namespace broker
