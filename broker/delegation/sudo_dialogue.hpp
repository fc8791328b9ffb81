#pragma once

#include "broker/async/clock.hpp"
#include "broker/crypto/secret.hpp"
#include "broker/ssh/channel.hpp"

namespace broker {

/// Gives sudo its password at the start of an rsync's session on a target. sudo reads it from the stdin that
/// rsync's data will take, and may not ask at all, so the data must wait until the dialogue is over.
/// It never waits: its user calls advance() when the channel changes.
class SudoDialogue {
public:
    SudoDialogue(Secret password, std::string host);

    /// Whether a task's remote program is one that this can serve.
    static bool suits(std::string_view program) { return program.starts_with("sudo "); }

    /// What to run in place of `program`, with the same arguments.
    [[nodiscard]] std::string wrap(std::string_view program) const;

    /// True once rsync is running, or the session has ended. The channel's stderr then holds what was not a
    /// prompt. Fails if the password is rejected, or at the deadline.
    bool advance(Channel& channel);

    [[nodiscard]] Time deadline() const { return over_ ? never : deadline_; }

private:
    bool take(const std::string& marker);

    Secret password_;
    std::string host_;
    std::string prompt_;
    std::string ready_;
    std::string heard_;
    Time deadline_ = never;
    bool answered_ = false;
    bool over_ = false;
};

} // namespace broker
