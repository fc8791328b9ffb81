#pragma once

#include "proto/base/text.hpp"

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <system_error>
#include <tuple>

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
    not_holdable = 6,  ///< the host takes no held session
};

/// What a person can do about a failure.
struct Hint {
    enum class Kind : std::uint8_t {
        none,
        give_password, ///< by running `login_command`
        give_code,     ///< likewise
        log_in,        ///< likewise
        check_name,
        check_host_key,   ///< which is not known
        host_key_changed, ///< or has been revoked
        use_inventory,    ///< where the name is from
    };
    Kind kind = Kind::none;
    std::string login_command;

    static auto fields(auto& self) { return std::tie(self.kind, self.login_command); }
};

/// The one way that expected failures travel: thrown where they are found, caught at the request boundary.
/// Code acts on the cause and the hint, and never on the words.
class Failure : public std::runtime_error {
public:
    /// `reason` is one line for a person: what failed, for which host or value, and why. what() adds the
    /// hint's command.
    Failure(Cause cause, const std::string& reason, Hint hint = {})
        : std::runtime_error(reason + advice_for(hint)), cause_(cause), reason_size_(reason.size()),
          hint_(std::move(hint)) {}

    [[nodiscard]] Cause cause() const { return cause_; }
    [[nodiscard]] std::string reason() const { return std::string(what()).substr(0, reason_size_); }
    [[nodiscard]] const Hint& hint() const { return hint_; }

private:
    static std::string advice_for(const Hint& hint) {
        switch (hint.kind) {
        case Hint::Kind::give_password: return "; to give a password first, run: " + hint.login_command;
        case Hint::Kind::give_code: return "; to give a code first, run: " + hint.login_command;
        case Hint::Kind::log_in: return "; run: " + hint.login_command;
        default: return "";
        }
    }

    Cause cause_;
    std::size_t reason_size_;
    Hint hint_;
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
