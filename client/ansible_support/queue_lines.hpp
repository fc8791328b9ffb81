#pragma once

#include "client/link/conversation.hpp"

namespace client {

/// Waits for the command to start. While the daemon says that it is queued, so does this, on stderr and
/// whatever the LogLevel. Any other wait stays silent, so that Ansible's timeout still ends it.
proto::Started await_start(Conversation& conversation, const proto::Run& request);

} // namespace client
