#include "client/audit/records.hpp"
#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/link/conversation.hpp"
#include "client/system/io.hpp"
#include "proto/base/locations.hpp"

namespace client {
namespace {

/// What a running daemon has lost and could not yet record. One of another release is left alone.
std::string unrecorded_loss() {
    try {
        auto link = DaemonLink::greet(proto::socket_path(), {}, proto::to_frame(proto::StatusQuery()));
        return link ? link->await<proto::Status>().audit_loss : "";
    } catch (const proto::Failure&) {
        return "";
    }
}

} // namespace

int audit_main(const proto::Strings& arguments) {
    bool json = false;
    std::string since;
    proto::Strings hosts;
    const std::vector<Flag> flags{{"--since", &since, since_help, "WHEN"},
                                  {"--json", &json, "one JSON object a line, for scripts"},
                                  {"HOST", &hosts, "only these hosts; * and ? work"}};
    const std::string description = "Shows what was done with your logins. It needs no running daemon.";
    if (const auto status = parse_flags("audit", description, flags, arguments)) {
        return *status;
    }
    const proto::Strings paths = proto::audit_paths();
    AuditRecords records = read_audit(paths, {parse_since(since), host_patterns(hosts)});
    if (records.lines.empty()) {
        print(json ? "" : proto::cat("No such records in ", proto::printable(paths.front()), ".\n"));
    } else {
        print(json ? proto::join(records.lines, "\n") + '\n' : audit_table(records.lines));
    }
    if (const std::string loss = unrecorded_loss(); !loss.empty()) {
        records.warnings.push_back(loss);
    }
    for (const std::string& warning : records.warnings) {
        print_error("broker: ", proto::printable(warning), '\n');
    }
    return 0;
}

} // namespace client
