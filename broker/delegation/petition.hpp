#pragma once

#include "proto/text.hpp"

namespace broker {

/// One call of the stand-in ssh, as the depot's shell reports it: fields that each end in a NUL.
struct Petition {
    std::string id;    ///< names the call's folder on the source; only digits
    std::string token; ///< of the grant that it claims
    proto::Strings arguments;

    static constexpr std::size_t max_bytes = 256 << 10;

    /// Takes the petition that starts `input`, if it is complete. Fails if it is malformed or too large.
    static std::optional<Petition> take(std::string_view& input);
};

} // namespace broker
