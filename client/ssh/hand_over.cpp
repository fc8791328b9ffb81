#include "client/ssh/hand_over.hpp"

#include "client/link/link.hpp"
#include "client/system/process.hpp"
#include "proto/locations.hpp"

namespace client {

void hand_over(proto::Strings arguments, const proto::HandOver& note, const Reporter& reporter) {
    if (proto::environment("BROKER_FALLBACK") == "never") {
        proto::fail(note.reason, " (BROKER_FALLBACK=never, so OpenSSH's ssh was not tried)");
    }
    try {
        arguments.insert(arguments.begin(), stock_program("ssh"));
    } catch (const proto::Failure&) {
        proto::fail(note.reason, " (and OpenSSH's ssh is not installed)");
    }
    reporter.debug("Handing over to ", arguments.front(), ": ", note.reason);
    try {
        Link::open(proto::to_frame(note)).await_frame();
    } catch (const proto::Failure& failure) {
        reporter.debug("The daemon was not told: ", failure.what());
    }
    become(arguments);
}

} // namespace client
