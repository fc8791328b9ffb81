#pragma once

#include "client/config/destination.hpp"

namespace client {

/// getopt's list of ssh's flags.
constexpr std::string_view ssh_flags =
    "1246ab:c:e:fgi:kl:m:no:p:qstvxAB:CD:E:F:GI:J:KL:MNO:P:Q:R:S:TVw:W:XYyZ";

/// ssh's command line, taken apart.
struct CommandLine {
    Given given;
    std::optional<proto::Address> address;
    proto::Strings command;
    std::string control_verb;            ///< -O
    std::string query;                   ///< -Q
    std::string log_file;                ///< -E
    std::optional<proto::Socket> tunnel; ///< -W
    bool dump_config = false;            ///< -G
    bool list_keys = false;              ///< -Z
    bool show_version = false;           ///< -V

    static CommandLine parse(const proto::Strings& arguments);

    /// For commands that take ssh's flags and many hosts, in any order. The hosts are left in `command`.
    static CommandLine parse_hosts(const proto::Strings& arguments);

    /// Applies one flag. Fails if its value is bad.
    void apply(char letter, const std::string& value);

private:
    void check_conflicts(char letter) const;
    void add_identity(const std::string& path);

    int verbosity_ = 0;
};

} // namespace client
