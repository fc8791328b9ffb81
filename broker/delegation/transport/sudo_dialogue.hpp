#pragma once

#include "broker/crypto/secret.hpp"
#include "broker/pool/leased_channel.hpp"

namespace broker {

/// Gives sudo its password at the start of an rsync's session on a target. sudo reads it from the stdin that
/// rsync's data will take, and may not ask at all, so the data must wait until the dialogue is over.
class SudoDialogue {
public:
    SudoDialogue(Secret password, std::string password_name, std::string host);

    /// Whether a remote program is one that this can serve.
    static bool suits(std::string_view program) { return program.starts_with("sudo "); }

    /// What to run in place of `program`, with the same arguments.
    [[nodiscard]] std::string wrap(std::string_view program) const;

    /// The same for a program of ours, which writes ready_word() to stderr once it runs.
    [[nodiscard]] std::string with_prompt(std::string_view program) const;
    [[nodiscard]] const std::string& ready_word() const { return ready_; }

    /// Returns once rsync is running, or the session has ended. The channel's stderr then holds what was not
    /// a prompt. Fails after a minute, and with Cause::denied if the password is rejected. It takes over the
    /// channel's on_change.
    Task<> hold(const LeasedChannel& session, std::size_t exec_request) const;

    /// For after a rejection. If sudo asks again, that fails without another attempt.
    void withhold_password() { is_withheld_ = true; }

private:
    Secret password_;
    std::string password_name_;
    std::string host_;
    std::string prompt_;
    std::string ready_;
    bool is_withheld_ = false;
};

} // namespace broker
