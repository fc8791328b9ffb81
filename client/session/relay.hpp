#pragma once

#include "client/link/conversation.hpp"

namespace client {

/// Word of the work inside a held session.
struct NoteSource {
    int descriptor = -1;                                  ///< readable when there is some
    std::function<std::optional<proto::TaskNote>()> next; ///< never waits
};

struct RelayOptions {
    bool has_terminal = false; ///< on the remote side
    std::optional<char> escape;
    /// A descriptor whose hang-up ends the relay. -1 for none.
    int lifeline = -1;
    std::optional<NoteSource> notes;
};

/// Carries stdin, stdout and stderr for a command that has started, and gives its exit status.
/// Whatever output arrived is written before any failure is reported.
int relay(Conversation& conversation, const RelayOptions& options);

} // namespace client
