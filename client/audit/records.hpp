#pragma once

#include "client/system/moment.hpp"
#include "proto/base/pattern.hpp"

/// Reads the audit log, which docs/audit.md describes.
namespace client {

struct AuditQuery {
    Moment since;                      ///< what ended before is left out
    std::vector<proto::Address> hosts; ///< patterns; none for all
};

struct AuditRecords {
    proto::Strings lines; ///< JSON objects, in the order in which their events began
    proto::Strings warnings;
};

/// `paths` has the newest first. A line that cannot be read costs only a warning. Fails if a file cannot.
AuditRecords read_audit(const proto::Strings& paths, const AuditQuery& query);

/// `lines` are from read_audit().
std::string audit_table(const proto::Strings& lines);

} // namespace client
