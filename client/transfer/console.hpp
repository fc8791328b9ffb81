#pragma once

#include "client/transfer/meter.hpp"
#include "proto/base/text.hpp"

namespace client::transfer {

/// Where a transfer speaks, in OpenSSH's manner. No name reaches the terminal raw.
class Console {
public:
    /// `prefix` starts each complaint.
    Console(std::string prefix, Meter::Mode mode) : prefix_(std::move(prefix)), meter_(mode) {}

    /// A line on stdout.
    void say(std::string_view text);
    /// A line on stderr. Always false, for the caller to return.
    template <class... Parts>
    bool complain(const Parts&... parts) {
        warn(proto::cat(parts...));
        return false;
    }

    Meter& meter() { return meter_; }

private:
    void warn(std::string_view text);

    std::string prefix_;
    Meter meter_;
};

} // namespace client::transfer
