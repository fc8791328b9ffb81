#pragma once

#include "client/session/relay.hpp"

namespace client {

/// What the hub of `--fast` says about a worker's tasks, for the audit log (fast/hub/notes.py). Nothing if it
/// has given us no descriptor for that.
std::optional<NoteSource> task_notes();

} // namespace client
