#include "broker/auth/userauth.hpp"

namespace broker {
namespace {

constexpr int max_banners = 16;
constexpr std::size_t max_prompt_bytes = 16 << 10;
constexpr std::size_t max_methods_bytes = 512;

} // namespace

proto::Writer Userauth::request(std::string_view method) const {
    return begin(Message::userauth_request)
        .string(host_.endpoint.user)
        .string("ssh-connection")
        .string(method);
}

Task<Userauth::Outcome> Userauth::exchange(std::string_view head, std::string_view body, Duration timeout) {
    connection_.send(head, body);
    const Outcome outcome = co_await await_reply(timeout);
    if (outcome == Outcome::more && reply_number() != Message::userauth_continue) {
        proto::fail(proto::Cause::malformed, "the server sent an unknown authentication message");
    }
    co_return outcome;
}

Task<Userauth::Outcome> Userauth::await_reply(Duration timeout) {
    for (int banners = 0; banners <= max_banners; ++banners) {
        reply_ = co_await connection_.next_message(timeout);
        proto::Reader in(reply_);
        switch (number_of(in)) {
        case Message::userauth_success: co_return Outcome::success;
        case Message::userauth_failure:
            methods_ = proto::split(proto::printable(in.string().substr(0, max_methods_bytes)), ",");
            co_return in.boolean() ? Outcome::partial : Outcome::failure;
        case Message::userauth_banner:
            prompter_.tell(proto::Notice::Level::banner, std::string(in.string()));
            break;
        default: co_return Outcome::more;
        }
    }
    proto::fail(proto::Cause::malformed, "the server sent more than ", max_banners, " banners");
}

Task<std::optional<Secret>> Userauth::ask(proto::Prompt::Kind kind, std::string text, bool repeated) {
    if (text.size() > max_prompt_bytes) {
        proto::fail(proto::Cause::malformed, "the server's prompt is over the limit of ", max_prompt_bytes,
                    " bytes");
    }
    if (host_.authentication.batch_mode) {
        co_return std::nullopt;
    }
    const proto::Prompt prompt{kind, std::move(text), repeated};
    co_return co_await prompter_.ask(prompt);
}

void Userauth::note(const std::string& problem) {
    prompter_.debug(problem);
    if (!proto::has(problems_, problem)) {
        problems_.push_back(problem);
    }
}

} // namespace broker
