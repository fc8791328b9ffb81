#pragma once

#include "client/transfer/meter.hpp"

namespace client::transfer {

/// Where a transfer speaks, in OpenSSH's manner. No name reaches the terminal raw.
class Console {
public:
    /// `prefix` starts each complaint.
    Console(std::string prefix, Meter::Mode mode) : prefix_(std::move(prefix)), meter_(mode) {}

    /// A line on stdout.
    void say(std::string_view text);
    /// A line on stderr.
    void complain(std::string_view text);

    Meter& meter() { return meter_; }

private:
    std::string prefix_;
    Meter meter_;
};

} // namespace client::transfer
