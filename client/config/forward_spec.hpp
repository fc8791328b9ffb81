#pragma once

#include "proto/messages.hpp"

namespace client {

/// A forward as the user wrote it, in the colon form of `-L`, `-R` and `-D`.
struct ForwardSpec {
    std::optional<std::string> listen_host;
    proto::Socket listen;                 ///< its host is unused
    std::optional<proto::Socket> connect; ///< none for SOCKS

    /// Fails, quoting the text, if it is not valid for that kind of forward.
    static ForwardSpec parse(proto::Forward::Kind kind, std::string_view text);
};

/// Which kind a keyword such as LocalForward gives.
proto::Forward::Kind forward_kind(std::string_view keyword);

} // namespace client
