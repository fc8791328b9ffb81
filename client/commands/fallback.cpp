#include "client/commands/fallback.hpp"

#include "client/link/daemons.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

namespace client {

void fall_back(proto::Strings arguments, const proto::Fallback& note, const Reporter& reporter) {
    if (proto::environment("BROKER_FALLBACK") == "never") {
        proto::fail(note.reason, " (BROKER_FALLBACK=never, so OpenSSH's ssh was not tried)");
    }
    try {
        arguments.insert(arguments.begin(), stock_program("ssh"));
    } catch (const proto::Failure&) {
        proto::fail(note.reason, " (and OpenSSH's ssh is not installed)");
    }
    reporter.debug("Falling back to ", arguments.front(), ": ", note.reason);
    try {
        call_daemon(proto::to_frame(note)).await_frame();
    } catch (const proto::Failure& failure) {
        // Every call falls back while the daemon is of another release, which `broker status` cannot show.
        if (failure.cause() == proto::Cause::needs_openssh) {
            reporter.failure(proto::cat("using OpenSSH's ssh, as ", failure.what()));
        }
        reporter.debug("The daemon was not told: ", failure.what());
    }
    exec(arguments);
}

} // namespace client
