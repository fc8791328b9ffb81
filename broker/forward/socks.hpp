#pragma once

#include "proto/messages.hpp"

namespace broker {

/// The server's side of a SOCKS 4, 4a or 5 opening, without I/O. It takes CONNECT with no authentication.
class SocksOpening {
public:
    struct Progress {
        std::size_t consumed = 0; ///< 0 if more input is needed
        std::string reply;
        std::optional<proto::Socket> destination;
    };

    /// Fails on anything else.
    Progress feed(std::string_view input);

    /// The last reply, once it is known whether the destination was reached.
    [[nodiscard]] std::string verdict(bool connected) const;

private:
    bool greeted_ = false; ///< only SOCKS 5 has a greeting
};

} // namespace broker
