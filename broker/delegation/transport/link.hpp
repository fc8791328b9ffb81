#pragma once

#include "broker/delegation/transport/copy_end.hpp"

#include <mutex>

/// A link is one encrypted TCP connection from host to host, for one copy. copy_helper/handshake.py is the
/// hosts' side of bringing it up.
namespace broker {

struct LinkObstacle {
    std::string reason;
    bool will_last = true; ///< so the next copy need not try
};

/// The target's end once it is linked, or else why it is not.
struct LinkOutcome {
    std::unique_ptr<TargetEnd> target;
    std::optional<LinkObstacle> obstacle;
};

/// Uses up a session on the target. Messages from the source that are not about the link go to `other`.
/// It takes over the source's on_change. Fails if the source breaks the protocol.
Task<LinkOutcome> bring_up_link(SourceEnd& source, LeasedChannel target,
                                const std::function<void(const HelperMessage&)>& other);

/// The pairs of hosts that have lately failed to link, so that the wait is paid once. Usable from any thread.
class LinkFailures {
public:
    [[nodiscard]] bool has(const std::string& pair) const;
    /// False if it was there already.
    bool add(const std::string& pair);

private:
    mutable std::mutex mutex_;
    std::map<std::string, Time> until_;
};

} // namespace broker
