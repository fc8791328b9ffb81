#include "client/transfer/requests.hpp"

namespace client::transfer {
namespace {

using proto::Cause;

constexpr std::size_t type_and_id_bytes = 5;
constexpr std::size_t header_bytes = 4 + type_and_id_bytes;
constexpr std::size_t max_packet_bytes = 256 << 10;

/// INIT and VERSION carry this where other packets carry their id, so it serves as theirs.
constexpr std::uint32_t sftp_version = 3;

} // namespace

Future<Reply> Requests::greet() {
    next_id_ = sftp_version;
    return send(Packet::init, {});
}

Future<Reply> Requests::send(Packet type, const proto::Writer& fields, std::string data) {
    Future<Reply>::Promise promise;
    if (failure_) {
        promise.reject(failure_);
        return promise.future();
    }
    proto::Writer packet;
    packet.u32(type_and_id_bytes + fields.bytes().size() + data.size());
    packet.u8(static_cast<std::uint8_t>(type)).u32(next_id_).raw(fields.bytes());
    send_(packet.bytes());
    if (!data.empty()) {
        send_(std::move(data));
    }
    waiting_.emplace(next_id_++, promise);
    return promise.future();
}

void Requests::receive(std::string_view bytes) {
    for (proto::Reader in(bytes); !in.done();) {
        if (header_.size() < header_bytes) {
            header_ += in.take(std::min(header_bytes - header_.size(), in.rest().size()));
            if (header_.size() < header_bytes) {
                return;
            }
            begin_reply();
        }
        const std::string_view piece = in.take(std::min(missing_bytes_, in.rest().size()));
        reply_.body += piece;
        missing_bytes_ -= piece.size();
        if (missing_bytes_ == 0) {
            finish_reply();
        }
    }
}

void Requests::begin_reply() {
    proto::Reader in(header_);
    const std::size_t size = in.u32();
    if (size > max_packet_bytes || size < type_and_id_bytes) {
        proto::fail(Cause::malformed, "the sftp server sent a packet of ", size,
                    " bytes; ensure that the remote shell prints nothing in non-interactive sessions");
    }
    reply_ = {static_cast<Packet>(in.u8())};
    reply_id_ = in.u32();
    if (reply_.type == Packet::version && reply_id_ != sftp_version) {
        proto::fail("the server speaks SFTP version ", reply_id_, ", not ", sftp_version);
    }
    missing_bytes_ = size - type_and_id_bytes;
    reply_.body.reserve(missing_bytes_);
}

void Requests::finish_reply() {
    header_.clear();
    auto request = waiting_.extract(reply_id_);
    if (!request) {
        proto::fail(Cause::malformed, "the sftp server answered request ", reply_id_, ", which is not open");
    }
    request.mapped().resolve(std::move(reply_));
}

void Requests::abandon(const std::exception_ptr& failure) {
    failure_ = failure;
    for (auto& [id, promise] : std::exchange(waiting_, {})) {
        promise.reject(failure);
    }
}

} // namespace client::transfer
