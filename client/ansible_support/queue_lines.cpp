#include "client/ansible_support/queue_lines.hpp"

#include "client/system/io.hpp"

namespace client {
namespace {

using Clock = std::chrono::steady_clock;

/// Ansible passes its timeout as ConnectTimeout.
constexpr std::chrono::seconds ansible_default_timeout{10};

bool says_queued(const proto::Frame& frame) {
    return frame.type == proto::FrameType::notice &&
           proto::decode<proto::Notice>(frame.payload).level == proto::Notice::Level::queued;
}

/// client/ansible/ssh_broker/calls.py knows these lines.
void report(std::string_view verb, const proto::Target& target) {
    print_error("broker: ", verb, " a session on ", proto::printable(target.name_for_people()), '\n');
}

} // namespace

proto::Started await_start(Conversation& conversation, const proto::Run& request) {
    const Clock::duration timeout = std::min(request.target.host.connect_timeout, ansible_default_timeout);
    Clock::time_point silent_since = Clock::now();
    bool has_reported = false;
    proto::Frame frame = conversation.link().await_frame();
    for (; conversation.handle(frame); frame = conversation.link().await_frame()) {
        if (says_queued(frame) && Clock::now() - silent_since >= timeout / 2) {
            report("waiting for", request.target);
            silent_since = Clock::now();
            has_reported = true;
        }
    }
    auto started = DaemonLink::expect<proto::Started>(frame);
    // Ansible counts from the last line, and sudo is due its whole timeout.
    if (has_reported) {
        report("got", request.target);
    }
    return started;
}

} // namespace client
