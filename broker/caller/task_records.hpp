#pragma once

#include "broker/log/audit.hpp"
#include "proto/messages.hpp"

#include <map>

namespace broker {

/// The audit entries for the work that a caller reports inside its held session.
class TaskRecords {
public:
    /// Fails if too many are open.
    void take(const proto::TaskNote& note, const audit::Subject& session);

private:
    std::map<std::uint64_t, audit::Entry> open_;
};

} // namespace broker
