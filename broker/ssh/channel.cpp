#include "broker/ssh/channel.hpp"

namespace broker {
namespace {

constexpr std::size_t packet_bytes = 32 << 10;
constexpr std::uint32_t connect_failed = 2;
constexpr std::size_t max_reason_bytes = 200;

std::string refusal_text(proto::Reader& message) {
    constexpr std::array<std::string_view, 5> reasons{"refused", "administratively prohibited",
                                                      "connect failed", "unknown channel type",
                                                      "resource shortage"};
    const std::uint32_t code = message.u32();
    const auto words = message.done() ? "" : message.string().substr(0, max_reason_bytes);
    return proto::cat(reasons.at(code < reasons.size() ? code : 0), words.empty() ? "" : ": ",
                      proto::printable(words));
}

} // namespace

void Channel::open(std::string_view type, std::string_view arguments) {
    is_session_ = type == "session";
    wire_->send(
        begin(Message::channel_open).string(type).u32(id_).u32(window_.size()).u32(packet_bytes).bytes(),
        arguments);
}

void Channel::accept() {
    if (state_ == State::offered) {
        state_ = State::open;
        wire_->send(
            header(Message::channel_open_confirmation).u32(id_).u32(window_.size()).u32(packet_bytes).bytes(),
            {});
    }
}

void Channel::notify(std::string_view request, std::string_view arguments) {
    if (may_send()) {
        wire_->send(header(Message::channel_request).string(request).boolean(false).bytes(), arguments);
    }
}

std::size_t Channel::request(std::string_view request, std::string_view arguments) {
    if (may_send()) {
        wire_->send(header(Message::channel_request).string(request).boolean(true).bytes(), arguments);
    }
    return requests_++;
}

std::optional<bool> Channel::reply(std::size_t number) const {
    return number < replies_.size() ? std::optional<bool>(replies_[number]) : std::nullopt;
}

std::size_t Channel::write(std::string_view bytes) {
    std::size_t sent = 0;
    while (may_send() && !eof_sent_ && sent < bytes.size() && peer_window_ > 0) {
        if (turn_left_ == 0 && wire_->congested()) {
            wants_turn_ = true;
            break;
        }
        turn_left_ = turn_left_ == 0 ? turn_bytes : turn_left_;
        const auto packet = bytes.substr(sent, std::min(peer_window_, peer_packet_bytes_));
        peer_window_ -= packet.size();
        turn_left_ -= std::min(turn_left_, packet.size());
        sent += packet.size();
        wire_->send(header(Message::channel_data).u32(packet.size()).bytes(), packet);
    }
    return sent;
}

void Channel::give_turn() {
    if (std::exchange(wants_turn_, false)) {
        turn_left_ = turn_bytes;
        changed();
    }
}

void Channel::write_eof() {
    if (may_send() && !std::exchange(eof_sent_, true)) {
        wire_->send(header(Message::channel_eof).bytes(), {});
    }
}

void Channel::consumed(std::size_t size) {
    if (!may_send() || eof_) {
        return;
    }
    if (const std::size_t grant = window_.consumed(size, Clock::now()); grant > 0) {
        wire_->send(header(Message::channel_window_adjust).u32(grant).bytes(), {});
    }
}

std::uint32_t Channel::exit_code() const {
    // Windows has statuses past 255. OpenSSH keeps their low byte, but a failure must not become a 0.
    const std::uint32_t status = exit_status_.value_or(proto::failure_status);
    const std::uint32_t low_byte = status & 0xff;
    return low_byte == 0 && status != 0 ? proto::failure_status : low_byte;
}

void Channel::close() {
    send_close();
    output_.clear();
    errors_.clear();
}

void Channel::abort(const std::string& reason) {
    if (!gone()) {
        send_close();
        error_ = reason;
        changed();
    }
}

void Channel::send_close() {
    if (state_ == State::offered) {
        wire_->send(header(Message::channel_open_failure).u32(connect_failed).string("").string("").bytes(),
                    {});
        end(State::refused, {});
    } else if (may_send()) {
        wire_->send(header(Message::channel_close).bytes(), {});
    }
    closing_ = true;
}

void Channel::learn_peer(proto::Reader& message) {
    peer_id_ = message.u32();
    peer_window_ = message.u32();
    peer_packet_bytes_ = std::min<std::size_t>(message.u32(), packet_bytes);
    if (peer_packet_bytes_ == 0) {
        proto::fail(proto::Cause::malformed, "a channel that takes no data");
    }
}

void Channel::receive(Message number, proto::Reader& message) {
    if (state_ != State::open) {
        receive_open_reply(number, message);
        changed();
        return;
    }
    if (gone()) {
        if (number == Message::channel_close) {
            end(State::closed, {});
        }
        return;
    }
    switch (number) {
    case Message::channel_window_adjust:
        peer_window_ = std::min<std::size_t>(peer_window_ + message.u32(), UINT32_MAX);
        break;
    case Message::channel_data: receive_data(output_, message.string()); break;
    case Message::channel_extended_data:
        message.u32();
        receive_data(errors_, message.string());
        break;
    case Message::channel_eof: eof_ = true; break;
    case Message::channel_close:
        if (!closing_) {
            wire_->send(header(Message::channel_close).bytes(), {});
        }
        eof_ = true;
        end(State::closed, {});
        break;
    case Message::channel_request: receive_request(message); break;
    case Message::channel_success:
    case Message::channel_failure:
        if (replies_.size() < requests_) {
            replies_.push_back(number == Message::channel_success);
        }
        break;
    default: proto::fail(proto::Cause::malformed, "a second answer to a channel open");
    }
    changed();
}

void Channel::receive_open_reply(Message number, proto::Reader& message) {
    if (state_ == State::opening && number == Message::channel_open_failure) {
        end(State::refused, refusal_text(message));
    } else if (state_ == State::opening && number == Message::channel_open_confirmation) {
        learn_peer(message);
        state_ = State::open;
        if (std::exchange(closing_, false)) {
            close();
        }
    } else {
        proto::fail(proto::Cause::malformed, "a message for a channel that is not open");
    }
}

void Channel::receive_data(proto::ByteQueue& queue, std::string_view data) {
    // Dropping only the excess would corrupt the stream without a word.
    if (!window_.received(data.size())) {
        eof_ = false;
        abort("the server sent more data than the window allows");
    } else if (!closing_) {
        queue.append(data);
    }
}

void Channel::receive_request(proto::Reader& message) {
    const auto name = message.string();
    const bool wants_reply = message.boolean();
    if (name == "exit-status") {
        exit_status_ = message.u32();
    } else if (name == "exit-signal") {
        exit_signal_ = "SIG" + proto::printable(message.string().substr(0, 32));
    }
    if (wants_reply && may_send()) {
        wire_->send(
            header(name.starts_with("exit-") ? Message::channel_success : Message::channel_failure).bytes(),
            {});
    }
}

void Channel::end(State state, std::string error) {
    state_ = state;
    if (error_.empty()) {
        error_ = std::move(error);
    }
    wire_ = nullptr;
    window_.close();
    kept_.reset();
}

void Channel::changed() const {
    if (callback_) {
        callback_();
    }
}

} // namespace broker
