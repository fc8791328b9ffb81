#pragma once

#include "broker/delegation/rsync/rsync_command.hpp"
#include "broker/delegation/transport/sudo_dialogue.hpp"

namespace broker {

/// Puts a small Python program (target_helper/launch.py) in front of a target's rsync, after any sudo, to
/// confine it to the permit's paths. Its source travels on the session's stdin, ahead of rsync's data.
class TargetHelper {
public:
    /// Nothing if the permit has rsync follow links, which may lead anywhere, or if its program is a shell
    /// command that the helper cannot safely be put into. `arguments` follow the program.
    static std::optional<TargetHelper> for_permit(const RsyncPermit& permit, const std::string& arguments,
                                                  const std::optional<SudoDialogue>& sudo);

    /// To run in place of rsync's own. It must be followed by confine().
    [[nodiscard]] std::string command() const;

    /// Sends the source, and gives the means by which rsync is now held. Nothing if rsync has not been
    /// started, as for want of Python, or under a sudo that allows only rsync. The session is then of no
    /// further use. Fails if the connection is lost, or sudo rejects the password.
    [[nodiscard]] Task<std::optional<std::string>> confine(const LeasedChannel& session,
                                                           std::size_t exec_request) const;

    /// Equal for two helpers that would fare alike on one host.
    [[nodiscard]] const std::string& program() const { return program_; }

private:
    std::string program_;
    std::string earlier_commands_; ///< such as `mkdir -p app &&`
    std::string launcher_;         ///< such as `sudo -u root nice`
    std::string rsync_command_;
    std::string source_;
    std::optional<SudoDialogue> sudo_;
};

} // namespace broker
