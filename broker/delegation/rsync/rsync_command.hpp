#pragma once

#include "broker/delegation/rsync/shell_words.hpp"
#include "proto/grant.hpp"
#include "proto/rsync_options.hpp"

namespace broker {

/// What the user asked for, which fixes what a source may do on a target.
struct RsyncPermit {
    std::string program; ///< to run on the target
    std::string path;    ///< as typed after `host:`
    proto::RsyncArguments arguments;
    proto::Direction direction = proto::Direction::push;
};

/// A source's command line for rsync's server, taken apart. It is hostile input: nothing is passed on as it
/// came.
class RsyncCommand {
public:
    /// Fails, with the reason, unless it is `[sudo [-u USER]] rsync --server OPTION... . PATH...`.
    static RsyncCommand parse(std::string_view command);

    [[nodiscard]] bool uses_sudo() const { return sudo_; }

    /// The command to run under a rule, with every word quoted afresh. Fails if it has an option that is not
    /// allowed.
    [[nodiscard]] std::string rebuild() const;

    /// What follows the permit's program in the command to run. Every path in it is the permit's own. Fails
    /// if the source asks for an option that the permit's do not produce.
    [[nodiscard]] std::string arguments_under(const RsyncPermit& permit) const;

private:
    /// A word that holds options, with the next one if that is a value.
    struct OptionWord {
        ShellWord word;
        std::optional<ShellWord> value;
        std::vector<proto::RsyncOption> options;

        [[nodiscard]] std::string quoted() const;
    };

    void read_program(std::span<const std::string>& words);
    [[nodiscard]] std::string quoted_paths() const;
    [[nodiscard]] bool has_option(std::string_view name) const;

    bool sudo_ = false;
    std::string quoted_sudo_user_;
    std::string program_;
    bool sender_ = false;
    std::vector<OptionWord> option_words_;
    std::vector<ShellWord> paths_;
};

} // namespace broker
