#pragma once

#include "proto/target.hpp"

namespace broker {

/// What a server sends in the clear before any keys exist, which libssh2 does not keep.
class ServerOpening {
public:
    /// Keeps the first 64 KiB.
    void add(std::string_view bytes);

    /// Empty until the line is complete.
    [[nodiscard]] std::string_view greeting() const;

    /// Names the first kind of algorithm that the two sides do not share, and what the server has.
    [[nodiscard]] std::string explain_mismatch(const proto::Algorithms& ours) const;

private:
    [[nodiscard]] std::vector<proto::Strings> offer() const;

    std::string bytes_;
};

bool has_own_mac(std::string_view cipher);

} // namespace broker
