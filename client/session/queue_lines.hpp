#pragma once

#include "client/link/conversation.hpp"

namespace client {

/// Ansible fails a `become` task whose ssh is silent for its timeout, and would blame sudo for a wait in our
/// queue. The worker of `--fast` has a deadline of its own.
bool must_report_queue(const proto::Run& request);

/// Waits for the command to start. While the daemon says that it is queued, so does this, on stderr and
/// whatever the LogLevel. Any other wait stays silent, so that Ansible's timeout still ends it.
proto::Started await_start(Conversation& conversation, const proto::Run& request);

} // namespace client
