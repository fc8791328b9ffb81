#pragma once

#include "proto/base/pattern.hpp"

#include <variant>

namespace client {

/// A management command's flags and operands, as table rows that also give its help.
struct Flag {
    std::string names; ///< "-f,--follow", or an operand's name
    std::variant<bool*, std::string*, std::optional<std::string>*, proto::Strings*> value;
    std::string help;
    std::string value_name;
};

/// Fills in the rows' values. Gives an exit status if the command should end here, after its help or a
/// usage error.
std::optional<int> parse_flags(const std::string& command, const std::string& description,
                               const std::vector<Flag>& flags, proto::Strings arguments);

/// Takes the given long flags out of a command line whose other words are ssh's, and returns them.
proto::Strings take_long_flags(proto::Strings& arguments, const proto::Strings& with_value);

/// Fails, naming the flag, unless it is a duration of more than 0.
std::chrono::seconds duration_of(std::string_view flag, const std::string& text);

/// Operands that select hosts. Fails if one is not `[user@]host[:port]`.
std::vector<proto::Address> host_patterns(const proto::Strings& operands);

} // namespace client
