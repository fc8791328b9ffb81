#pragma once

#include "client/link/reporter.hpp"

namespace client {

/// Becomes OpenSSH's ssh with these arguments, or fails under BROKER_FALLBACK=never.
/// Call it only while nothing has been sent and stdin is unread.
[[noreturn]] void hand_over(proto::Strings arguments, const proto::HandOver& note, const Reporter& reporter);

} // namespace client
