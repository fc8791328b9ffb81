#pragma once

#include "proto/text.hpp"

/// One target for each parser of outside input. libFuzzer runs them, and so does a seeded unit test.
namespace fuzz {

struct Target {
    std::string_view name;
    /// Throws proto::Failure if the parser refuses the input. Any other exception is a bug.
    void (*function)(std::string_view input);
    proto::Strings seeds; ///< all valid

    /// False if the input was refused.
    [[nodiscard]] bool accepts(std::string_view input) const;
};

std::vector<Target> targets();

} // namespace fuzz
