#pragma once

#include "proto/base/fd.hpp"

#include <string>
#include <tuple>

namespace proto {

/// Names one run of `broker with`, which passes it to its command in BROKER_RUN.
///
/// A run lasts while a process holds a lock on its own byte of a file beside the socket. So the daemon learns
/// of its end however that comes, also from outside a container, and nothing is left to tidy.
struct RunId {
    std::string text;     ///< empty outside a run
    bool forgets = false; ///< `--forget`

    /// Empty if the variable is unset, or is not of our making.
    static RunId from_environment();
    void put_in_environment() const;

    static RunId generate(bool forgets);

    /// The run lasts until this process ends or closes the result, which survives an exec. Fails if the
    /// socket's folder cannot be used.
    [[nodiscard]] Fd begin() const;

    /// Not for the process that began it, whose lock this would release.
    [[nodiscard]] bool is_alive() const;

    bool operator==(const RunId&) const = default;
    static auto fields(auto& self) { return std::tie(self.text, self.forgets); }
};

} // namespace proto
