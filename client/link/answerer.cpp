#include "client/link/answerer.hpp"

#include "client/link/prompt.hpp"
#include "client/system/io.hpp"
#include "proto/base/os.hpp"

namespace client {

constexpr std::size_t max_password_bytes = 4096;

void Answerer::read_from_stdin() {
    proto::os::forbid_inspection();
    password_.reserve(max_password_bytes);
    // A byte at a time, as what follows the line is not ours, and its end may never come.
    for (char next = 0; read_some(STDIN_FILENO, &next, 1) == 1 && next != '\n';) {
        if (password_.size() == max_password_bytes) {
            proto::fail("the password is over the limit of ", max_password_bytes, " bytes");
        }
        password_ += next;
    }
    password_.resize(std::min(password_.size(), password_.find('\r')));
    if (password_.empty()) {
        proto::fail("--password-stdin: no password came");
    }
    shares_ = has_password_ = true;
}

std::optional<std::string> Answerer::answer(const proto::Prompt& prompt, const Reporter& reporter) {
    // A jump host has a credential of its own.
    if (!shares_ || prompt.kind != proto::Prompt::Kind::password || prompt.for_jump_host) {
        return ask_person(prompt, reporter);
    }
    if (prompt.repeated) {
        return std::nullopt;
    }
    if (!has_password_) {
        auto typed = ask_person(prompt, reporter);
        has_password_ = typed.has_value();
        password_ = std::move(typed).value_or("");
    }
    gave_shared_ = has_password_;
    return has_password_ ? std::optional(password_) : std::nullopt;
}

} // namespace client
