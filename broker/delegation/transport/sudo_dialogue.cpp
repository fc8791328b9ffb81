#include "broker/delegation/transport/sudo_dialogue.hpp"

#include "broker/crypto/crypto.hpp"
#include "proto/base/failure.hpp"

namespace broker {
namespace {

constexpr Duration sudo_timeout = 60s;
constexpr std::size_t max_heard_bytes = 16 << 10;

/// False if the marker is not there.
bool remove_marker(std::string& heard, const std::string& marker) {
    const auto at = heard.find(marker);
    if (at != std::string::npos) {
        heard.erase(at, marker.size());
    }
    return at != std::string::npos;
}

} // namespace

SudoDialogue::SudoDialogue(Secret password, std::string password_name, std::string host)
    : password_(std::move(password)), password_name_(std::move(password_name)), host_(std::move(host)),
      prompt_("password-" + proto::hex(random_bytes(8))), ready_("ready-" + proto::hex(random_bytes(8))) {}

std::string SudoDialogue::with_prompt(std::string_view program) const {
    return proto::cat("sudo -S -p ", prompt_, program.substr(program.find(' ')));
}

/// rsync's server speaks first, which shows that sudo is done. openrsync's listens first, so there sudo runs
/// once beforehand, and remembers the password for the second run by the same shell.
std::string SudoDialogue::wrap(std::string_view program) const {
    const std::string sudo = with_prompt(program);
    const std::string script =
        proto::cat("case $(rsync --version 2>&1) in *openrsync*) ", sudo,
                   " --version >/dev/null || exit; printf ", ready_, " >&2;; esac; ", sudo, R"( "$@"; exit)");
    return proto::cat("sh -c ", proto::shell_quote(script), " sh");
}

Task<> SudoDialogue::hold(const LeasedChannel& session, std::size_t exec_request) const {
    Channel& channel = *session.channel;
    Condition changed;
    channel.on_change(changed.waker());
    const Time deadline = Clock::now() + sudo_timeout;
    std::string heard;
    bool answered = is_withheld_;
    while (true) {
        const Time keepalive = session.lease->keep_alive(channel);
        heard += channel.errors().view();
        channel.errors().clear();
        while (remove_marker(heard, prompt_)) {
            if (std::exchange(answered, true)) {
                proto::fail(proto::Cause::denied, "sudo on ", host_, " rejected ", password_name_);
            }
            audit::record("password_used", session.lease->activity().subject, {{"for", "sudo"}}, "sent");
            if (channel.write(password_.view()) + channel.write("\n") != password_.view().size() + 1) {
                proto::fail("sudo on ", host_, " asks for a password, but its session takes no input");
            }
        }
        const bool has_ended = channel.eof() || channel.gone() || channel.reply(exec_request) == false;
        if (remove_marker(heard, ready_) || !channel.output().empty() || has_ended) {
            channel.errors().append(heard);
            co_return;
        }
        if (Clock::now() >= deadline || heard.size() > max_heard_bytes) {
            proto::fail("sudo on ", host_,
                        " does not start rsync; it said: ", proto::trim(heard).substr(0, 200));
        }
        co_await changed.wait(std::min(keepalive, deadline));
    }
}

} // namespace broker
