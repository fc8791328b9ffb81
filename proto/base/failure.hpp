#pragma once

#include "proto/base/text.hpp"

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <system_error>

namespace proto {

/// What ssh exits with for any failure of its own.
constexpr int failure_status = 255;

/// Why a request failed, as far as anyone acts on it. The numbers are part of the wire protocol.
enum class Cause : std::uint8_t {
    other = 0,
    unreachable = 1,   ///< no route, a refusal, a timeout or a broken handshake: the same for every caller
    denied = 2,        ///< the host key or the credentials were refused
    needs_openssh = 3, ///< nothing was sent, and OpenSSH's ssh may succeed
    no_slot = 4,       ///< waiting for a channel could never end
    malformed = 5,     ///< outside bytes that do not parse
};

/// The one way that expected failures travel: thrown where they are found, caught at the request boundary.
/// The message is one line for a person: what failed, for which host or value, and why.
class Failure : public std::runtime_error {
public:
    Failure(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}
    [[nodiscard]] Cause cause() const { return cause_; }

private:
    Cause cause_;
};

template <class... Parts>
[[noreturn]] void fail(Cause cause, const Parts&... parts) {
    throw Failure(cause, cat(parts...));
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
    fail(Cause::other, parts...);
}

inline std::string error_text(int number = errno) {
    return std::generic_category().message(number);
}

/// Fails with errno's text after the given words.
template <class... Parts>
[[noreturn]] void fail_errno(const Parts&... parts) {
    const int number = errno;
    fail(parts..., ": ", error_text(number));
}

} // namespace proto
