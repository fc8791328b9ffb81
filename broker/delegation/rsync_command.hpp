#pragma once

#include "proto/pattern.hpp"

/// Reads what a source host asks for. All of it is hostile input: nothing is passed on as it came.
namespace broker {

/// What the stand-in ssh was asked to do. Of its options only the user and the port are looked at.
struct SshCall {
    proto::Address address;
    std::string command;

    static SshCall parse(const proto::Strings& arguments);
};

/// A command line for rsync's server, taken apart.
class RsyncCommand {
public:
    /// Fails, with the reason, unless it is `[sudo [-u USER]] rsync --server` with allowed options.
    static RsyncCommand parse(std::string_view command);

    [[nodiscard]] bool uses_sudo() const { return sudo_; }
    [[nodiscard]] bool is_sender() const { return sender_; }

    /// The command to run, with every word quoted afresh.
    [[nodiscard]] std::string rebuild() const;

    /// The same, but receiving at `path` with `program`. Fails if it sends, or if it has an option that
    /// reaches beyond that path and is not among the user's own `arguments`.
    [[nodiscard]] std::string rebuild_for_delivery(const std::string& program, const std::string& path,
                                                   const proto::Strings& arguments) const;

private:
    struct Option {
        std::string name; ///< "--delete", or a bundle such as "-logDtpre.iLsfxC"
        std::optional<std::string> value;
    };

    [[nodiscard]] std::string quoted_options() const;

    bool sudo_ = false;
    std::string sudo_user_;
    std::string program_;
    bool sender_ = false;
    std::vector<Option> options_;
    proto::Strings quoted_paths_;
};

} // namespace broker
