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

    /// What is known of the host, as from look_for_python(). Nothing if that has yet to be asked.
    [[nodiscard]] std::optional<std::string> known_python(PooledConnection& host) const;

    /// Uses up a session to learn the path of a Python that can be run in rsync's place, and has its
    /// connection remember that. It is empty if there is none, as under a forced command or a sudo that
    /// allows only rsync. Fails if the connection is lost, or sudo rejects the password.
    Task<std::string> look_for_python(const LeasedChannel& session) const;

    [[nodiscard]] std::string command(const std::string& python) const;

    /// To send once that command has started, and sudo has its password.
    [[nodiscard]] const std::string& source() const { return source_; }

private:
    std::string earlier_commands_; ///< such as `mkdir -p app &&`
    std::string launcher_;         ///< such as `sudo -u root nice`
    std::string rsync_command_;
    std::string source_;
    std::optional<SudoDialogue> sudo_;
};

} // namespace broker
