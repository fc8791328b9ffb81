#pragma once

#include <optional>
#include <string>
#include <sys/types.h>

namespace client {

/// A daemon that was stopped and still has commands running, so that only a signal reaches it.
std::optional<pid_t> finishing_daemon();

/// Lines that tell the user of such a daemon, or none.
std::string finishing_note();

} // namespace client
