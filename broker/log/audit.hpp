#pragma once

#include "broker/async/clock.hpp"
#include "proto/base/failure.hpp"
#include "proto/run_id.hpp"

#include <list>

/// The audit log: what was done with the logins. It is a stored format, which docs/audit.md describes. No
/// argument, input, secret or message goes here, as a message could quote one. Usable from any thread.
namespace broker::audit {

/// Who asked. Empty for the daemon's own doing.
struct Origin {
    std::uint32_t pid = 0;
    std::string program; ///< which started that client
    proto::RunId run;

    static Origin of_client(std::uint32_t pid, proto::RunId run);
};

/// Who asked, and for which login.
struct Subject {
    Origin origin;
    std::string host; ///< as in the inventory, or else as typed
    std::string account;
    std::string alias; ///< as typed, if `host` is not
};

/// The fields that only some events have. Empty ones are left out.
using Details = std::vector<std::pair<std::string_view, std::string>>;

/// Until this is called, or with 0, nothing is recorded.
void set_limit(std::uint64_t total_bytes);

/// For what takes no time.
void record(std::string_view event, const Subject& subject, Details details = {},
            std::string_view result = "ok");

/// Something that takes time. It is recorded when it is destroyed, and counts as interrupted unless it has
/// been given a result.
class Entry {
public:
    Entry(std::string_view event, Subject subject, Details details = {});
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    void set(std::string_view name, std::string value);
    void set_bytes(std::uint64_t sent, std::uint64_t received);
    /// Unless it has a result already.
    void succeed();
    void exit_with(std::uint32_t status);
    void fail(proto::Cause cause);
    /// It turned out not to happen.
    void withdraw();

    struct Record;

private:
    std::list<Record>::iterator record_;
};

/// Records as running the entries that have lasted a second, in case the daemon dies before they end.
/// Call it about every second.
void record_long_runners();

/// Why records are being lost, and how many have been. Empty once one could be written again.
std::string loss();

} // namespace broker::audit
