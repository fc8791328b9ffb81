#pragma once

#include "proto/base/bytes.hpp"

namespace broker {

/// Message numbers, from RFC 4250 section 4.1.2, RFC 4256 and RFC 4462.
enum class Message : std::uint8_t {
    disconnect = 1,
    userauth_request = 50,
    userauth_failure = 51,
    userauth_success = 52,
    userauth_banner = 53,
    userauth_continue = 60, ///< PK_OK, PASSWD_CHANGEREQ, INFO_REQUEST or GSSAPI_RESPONSE, by method
    userauth_info_response = 61,
    userauth_gssapi_token = 61,
    userauth_gssapi_error = 64,
    userauth_gssapi_error_token = 65,
    userauth_gssapi_mic = 66,
    global_request = 80,
    request_success = 81,
    request_failure = 82,
    channel_open = 90,
    channel_open_confirmation = 91,
    channel_open_failure = 92,
    channel_window_adjust = 93,
    channel_data = 94,
    channel_extended_data = 95,
    channel_eof = 96,
    channel_close = 97,
    channel_request = 98,
    channel_success = 99,
    channel_failure = 100,
};

inline proto::Writer begin(Message number) {
    proto::Writer out;
    out.u8(static_cast<std::uint8_t>(number));
    return out;
}

inline Message number_of(proto::Reader& message) {
    return static_cast<Message>(message.u8());
}

} // namespace broker
