#include "client/transfer/subsystem.hpp"

#include "client/system/io.hpp"

namespace client::transfer {
namespace {

using proto::FrameType;

constexpr std::size_t max_backlog_bytes = 128 << 10;
constexpr std::size_t small_piece_bytes = 16 << 10;

} // namespace

/// Everything that matters has been acknowledged, so the channel's close is not worth a round trip.
Subsystem::~Subsystem() {
    flush();
    conversation_.link().send(FrameType::input_end, "");
    conversation_.link().flush();
}

void Subsystem::fill_link() {
    DaemonLink& link = conversation_.link();
    while (!queued_.empty() && credit_bytes_ > 0 && link.backlog() < max_backlog_bytes) {
        std::string piece = std::move(queued_.front());
        queued_.pop_front();
        // Each frame may become an SSH packet, so small requests travel together.
        while (!queued_.empty() && piece.size() + queued_.front().size() <= small_piece_bytes) {
            piece += queued_.front();
            queued_.pop_front();
        }
        const std::size_t size = std::min(piece.size(), credit_bytes_);
        link.send(FrameType::input, std::string_view(piece).substr(0, size));
        credit_bytes_ -= size;
        if (size < piece.size()) {
            queued_.push_front(piece.substr(size));
        }
    }
}

pollfd Subsystem::flush() {
    DaemonLink& link = conversation_.link();
    do {
        fill_link();
        link.flush();
    } while (link.backlog() == 0 && !queued_.empty() && credit_bytes_ > 0);
    return link.interest();
}

/// True for output.
bool Subsystem::handle(const proto::Frame& frame, const Receiver& receiver) {
    const proto::Consumed consumed{static_cast<std::uint32_t>(frame.payload.size())};
    switch (frame.type) {
    case FrameType::output:
        conversation_.link().send(consumed);
        receiver(frame.payload);
        return true;
    case FrameType::error_output:
        conversation_.link().send(consumed);
        print_error(frame.payload);
        break;
    case FrameType::credit: credit_bytes_ += proto::decode<proto::Credit>(frame.payload).bytes; break;
    case FrameType::output_end:
        // The server may go on waiting for input, and its last words on stderr are still to come.
        queued_.clear();
        conversation_.link().send(FrameType::input_end, "");
        credit_bytes_ = 0;
        break;
    case FrameType::done: end_ = "the sftp server has exited"; break;
    case FrameType::failed: end_ = proto::decode<proto::Failed>(frame.payload).failure().what(); break;
    default: conversation_.handle(frame);
    }
    return false;
}

void Subsystem::deliver(const Receiver& receiver) {
    bool delivered = false;
    while (const auto frame = conversation_.link().next_frame()) {
        delivered |= handle(*frame, receiver);
    }
    if (!delivered && end_) {
        proto::fail(*end_);
    }
    if (!delivered && conversation_.link().ended()) {
        DaemonLink::fail_lost();
    }
}

} // namespace client::transfer
