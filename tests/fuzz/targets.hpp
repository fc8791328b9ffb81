#pragma once

#include "proto/base/failure.hpp"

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

/// Those that need libssh2, or a socket.
std::vector<Target> transport_targets();

/// Certificates, and lists of revoked keys.
std::vector<Target> trust_targets();

inline void expect(bool holds, const char* property) {
    if (!holds) {
        throw std::logic_error(property);
    }
}

/// For a step that follows an accepted input, and so has no right to refuse.
template <class Step>
auto surely(Step step) {
    try {
        return step();
    } catch (const proto::Failure& failure) {
        throw std::logic_error(failure.what());
    }
}

} // namespace fuzz
