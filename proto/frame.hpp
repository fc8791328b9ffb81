#pragma once

#include "proto/codec.hpp"

namespace proto {

/// Client and daemon must have the same. A release that changes any message raises it.
constexpr std::uint32_t protocol_version = 2;

constexpr std::size_t frame_header_bytes = 5;
constexpr std::size_t max_frame_bytes = 4 << 20;

/// The numbers are the wire protocol.
enum class FrameType : std::uint8_t {
    // Openings
    hello = 1,
    welcome = 2,
    busy = 3,
    // Requests: one per socket connection
    run = 10,
    login = 11,
    control = 12,
    logout = 13,
    status_query = 14,
    stop = 15,
    reload = 16,
    fallback = 17,
    relay_prompt = 19,
    rule_query = 20,
    grant = 21,
    restart = 23,
    run_ended = 24,
    handover = 25,
    // From the client, during a request
    input = 30,
    input_end = 31,
    consumed = 32,
    output_closed = 33,
    resize = 34,
    answer = 35,
    resolved = 36,
    local_result = 37,
    task_note = 38,
    // From the daemon, during a request
    notice = 50,
    prompt = 51,
    resolve = 52,
    started = 53,
    output = 54,
    error_output = 55,
    output_end = 56,
    credit = 57,
    granted = 58,
    local_operation = 59,
    // The daemon's final frame
    done = 70,
    refused = 71,
    status = 72,
    failed = 73,
    // From a daemon to its successor
    saved_route = 80,
    secret = 81,
};

/// A view into the buffer that it was found in.
struct Frame {
    FrameType type;
    std::string_view payload;

    [[nodiscard]] std::size_t size() const { return frame_header_bytes + payload.size(); }
};

/// The frame that starts `bytes`, if it is complete. Fails on an oversized one as soon as its header is in.
inline std::optional<Frame> peek_frame(std::string_view bytes) {
    if (bytes.size() < frame_header_bytes) {
        return std::nullopt;
    }
    Reader in(bytes);
    const std::size_t size = in.u32();
    const auto type = static_cast<FrameType>(in.u8());
    if (size > max_frame_bytes) {
        fail(Cause::malformed, "a frame of ", size, " bytes is over the limit of ", max_frame_bytes);
    }
    return size <= in.rest().size() ? std::optional(Frame{type, in.take(size)}) : std::nullopt;
}

inline std::string frame_header(FrameType type, std::size_t payload_size) {
    return Writer().u32(payload_size).u8(static_cast<std::uint8_t>(type)).bytes();
}

template <class Message>
std::string to_frame(const Message& message) {
    const std::string payload = encode(message);
    return frame_header(Message::type, payload.size()) + payload;
}

} // namespace proto
