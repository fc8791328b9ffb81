#include "client/link/conversation.hpp"

#include "client/link/prompt.hpp"

namespace client {

using proto::FrameType;

proto::Frame Conversation::await_answer() {
    while (true) {
        if (const proto::Frame frame = link_.await_frame(); !handle(frame)) {
            return frame;
        }
    }
}

bool Conversation::handle(const proto::Frame& frame) {
    switch (frame.type) {
    case FrameType::notice: reporter_.show(proto::decode<proto::Notice>(frame.payload)); return true;
    case FrameType::resolve:
        link_.send(resolve(proto::decode<proto::Resolve>(frame.payload).address));
        return true;
    case FrameType::local_operation:
        link_.send(local_.perform(proto::decode<proto::LocalOperation>(frame.payload)));
        return true;
    case FrameType::prompt: {
        auto answer = ask(proto::decode<proto::Prompt>(frame.payload));
        link_.send_secret(answer);
        if (answer) {
            proto::wipe(*answer);
        }
        return true;
    }
    case FrameType::failed: {
        const proto::Failure failure = proto::decode<proto::Failed>(frame.payload).failure();
        if (withheld_password_ && failure.hint().login_command.empty()) {
            proto::fail(failure.cause(), failure.what(),
                        "; a jump host's password is asked for only by `broker login` or on a terminal");
        }
        throw proto::Failure(failure);
    }
    default: return false;
    }
}

std::optional<std::string> Conversation::ask(const proto::Prompt& prompt) {
    using Kind = proto::Prompt::Kind;
    if (asker_) {
        return asker_(prompt);
    }
    if (prompt.for_jump_host && prompt.kind != Kind::passphrase && prompt.kind != Kind::confirmation &&
        !person_is_watching()) {
        withheld_password_ = true;
        return std::nullopt;
    }
    return ask_person(prompt, reporter_);
}

/// Of our own command line, only what is about this machine applies to another host.
proto::Resolved Conversation::resolve(const proto::Address& address) const {
    try {
        Given given{.config_file = given_.config_file, .adapt = given_.adapt};
        for (const std::string_view keyword : {"UserKnownHostsFile", "GlobalKnownHostsFile", "IdentityFile",
                                               "IdentityAgent", "ConnectTimeout"}) {
            given.options.copy(given_.options, keyword);
        }
        return {Destination(given, address).target()};
    } catch (const proto::Failure& failure) {
        return {std::nullopt, failure.what()};
    }
}

} // namespace client
