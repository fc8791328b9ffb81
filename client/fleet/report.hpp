#pragma once

#include "proto/base/text.hpp"

namespace client {

/// What one host of a `broker run` has said, and how its command ended.
struct HostResult {
    std::string name;
    std::string output; ///< what has not been shown yet
    std::string errors;
    std::optional<std::uint32_t> status;
    std::string failure; ///< why there is no status
    std::chrono::milliseconds duration{0};

    [[nodiscard]] bool is_ok() const { return status == 0; }
};

/// Prints the results of a `broker run`. Its functions fail if nobody reads our output any more.
class FleetReport {
public:
    enum class Form : std::uint8_t { lines, grouped, json };

    explicit FleetReport(Form form) : form_(form) {}

    /// Shows and takes out what can be shown before the host has ended.
    void show_so_far(HostResult& host) const;
    void add(HostResult ended);

    /// Prints what was kept for the end, and the summary. Says whether every host succeeded.
    bool finish();

private:
    void show_groups() const;

    Form form_;
    std::vector<HostResult> ended_;
};

} // namespace client
