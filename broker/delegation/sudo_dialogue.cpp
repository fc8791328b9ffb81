#include "broker/delegation/sudo_dialogue.hpp"

#include "broker/crypto/crypto.hpp"
#include "proto/base/failure.hpp"

namespace broker {
namespace {

constexpr Duration sudo_timeout = 60s;
constexpr std::size_t max_heard_bytes = 16 << 10;

} // namespace

SudoDialogue::SudoDialogue(Secret password, std::string host)
    : password_(std::move(password)), host_(std::move(host)),
      prompt_("password-" + proto::hex(random_bytes(8))), ready_("ready-" + proto::hex(random_bytes(8))) {}

/// rsync's server speaks first, which shows that sudo is done. openrsync's listens first, so there sudo runs
/// once beforehand, and remembers the password for the second run by the same shell.
std::string SudoDialogue::wrap(std::string_view program) const {
    const std::string sudo = proto::cat("sudo -S -p ", prompt_, program.substr(program.find(' ')));
    const std::string script =
        proto::cat("case $(rsync --version 2>&1) in *openrsync*) ", sudo,
                   " --version >/dev/null || exit; printf ", ready_, " >&2;; esac; ", sudo, R"( "$@"; exit)");
    return proto::cat("sh -c ", proto::shell_quote(script), " sh");
}

bool SudoDialogue::take(const std::string& marker) {
    const auto at = heard_.find(marker);
    if (at != std::string::npos) {
        heard_.erase(at, marker.size());
    }
    return at != std::string::npos;
}

bool SudoDialogue::advance(Channel& channel) {
    if (over_) {
        return true;
    }
    deadline_ = std::min(deadline_, Clock::now() + sudo_timeout);
    heard_ += channel.errors().view();
    channel.errors().clear();
    while (take(prompt_)) {
        if (std::exchange(answered_, true)) {
            proto::fail("sudo on ", host_, " rejected the become password");
        }
        if (channel.write(password_.view()) + channel.write("\n") != password_.view().size() + 1) {
            proto::fail("sudo on ", host_, " asks for a password, but its session takes no input");
        }
    }
    over_ = take(ready_) || !channel.output().empty() || channel.eof() || channel.gone();
    if (over_) {
        channel.errors().append(heard_);
    } else if (Clock::now() >= deadline_ || heard_.size() > max_heard_bytes) {
        proto::fail("sudo on ", host_,
                    " does not start rsync; it said: ", proto::trim(heard_).substr(0, 200));
    }
    return over_;
}

} // namespace broker
