#pragma once

#include "client/link/reporter.hpp"

namespace client {

/// Replaces this process with OpenSSH's ssh with these arguments, or fails under BROKER_FALLBACK=never.
/// Call it only while nothing has been sent and stdin is unread.
[[noreturn]] void fall_back(proto::Strings arguments, const proto::Fallback& note, const Reporter& reporter);

} // namespace client
