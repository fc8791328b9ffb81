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
    case FrameType::prompt: {
        auto answer = ask(proto::decode<proto::Prompt>(frame.payload));
        link_.send_secret(answer);
        if (answer) {
            proto::wipe(*answer);
        }
        return true;
    }
    case FrameType::failed: {
        const auto failed = proto::decode<proto::Failed>(frame.payload);
        const bool advise = withheld_password_ && !proto::contains(failed.text, "broker login");
        proto::fail(failed.cause, with_our_route(failed.text),
                    advise ? "; a jump host's password is asked for only by `broker login` or on a terminal"
                           : "");
    }
    default: return false;
    }
}

/// The daemon's advice to run `broker login` knows nothing of the flags that chose this route.
std::string Conversation::with_our_route(std::string advice) const {
    constexpr std::string_view command = "run: broker login ";
    if (const auto at = advice.find(command); at != std::string::npos) {
        std::string flags =
            given_.config_file ? proto::cat("-F ", proto::shell_quote(*given_.config_file), ' ') : "";
        // Not for the failure of a jump host itself.
        for (const std::string_view keyword : {"ProxyJump", "HostKeyAlias", "BindAddress"}) {
            if (given_.options.is_set(keyword) && !withheld_password_) {
                flags += proto::cat(
                    "-o ", proto::shell_quote(proto::cat(keyword, '=', given_.options.text(keyword))), ' ');
            }
        }
        advice.insert(at + command.size(), flags);
    }
    return advice;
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
        Given given{.config_file = given_.config_file};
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
