#pragma once

#include "client/link/conversation.hpp"

namespace client {

struct RelayOptions {
    bool has_terminal = false; ///< on the remote side
    std::optional<char> escape;
    /// A descriptor whose hang-up ends the relay. -1 for none.
    int lifeline = -1;
};

/// Carries stdin, stdout and stderr for a command that has started, and gives its exit status.
/// Whatever output arrived is written before any failure is reported.
int relay(Conversation& conversation, const RelayOptions& options);

} // namespace client
