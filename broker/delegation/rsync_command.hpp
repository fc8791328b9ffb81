#pragma once

#include "broker/delegation/rsync_permit.hpp"

namespace broker {

/// A source's command line for rsync's server, taken apart. It is hostile input: nothing is passed on as it
/// came.
class RsyncCommand {
public:
    /// Fails, with the reason, unless it is `[sudo [-u USER]] rsync --server OPTION... . PATH...`.
    static RsyncCommand parse(std::string_view command);

    [[nodiscard]] bool uses_sudo() const { return sudo_; }

    /// The command to run, with every word quoted afresh. Fails if it has an option that is not allowed.
    [[nodiscard]] std::string rebuild() const;

    /// The same, but with the permit's program and path. Fails if it asks for more than the permit gives.
    [[nodiscard]] std::string rebuild(const RsyncPermit& permit) const {
        return permit.program + arguments_under(permit);
    }

    /// What follows the program in that.
    [[nodiscard]] std::string arguments_under(const RsyncPermit& permit) const;

private:
    struct Option {
        enum class Scope : std::uint8_t {
            inside_path,
            any_file, ///< it can read or write files elsewhere
            unlisted, ///< it may do anything
        };
        Scope scope;
        std::string name; ///< "--delete", or a bundle such as "-logDtpre.iLsfxC"
        std::optional<std::string> value;
        std::string quoted; ///< one word or two
    };
    class Parser;

    [[nodiscard]] std::string quoted_options() const;
    [[nodiscard]] std::string quoted_paths() const;
    [[nodiscard]] bool has_letter(char letter) const;
    void check(const Option& option, const RsyncPermit& permit) const;

    bool sudo_ = false;
    std::string quoted_sudo_user_;
    std::string program_;
    bool sender_ = false;
    std::vector<Option> options_;
    std::vector<ShellWord> paths_;
};

} // namespace broker
