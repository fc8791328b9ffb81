#pragma once

#include "proto/base/text.hpp"

namespace broker {

/// What a source reports about one call of the ssh shim. On the wire it is fields that each end in a NUL:
/// the id, `call` or `ack`, the number of arguments, and the arguments.
struct ShimRequest {
    enum class Kind : std::uint8_t {
        call,
        ack, ///< the shim has been given our reply
    };

    std::string id; ///< names the call's folder on the source; only digits
    Kind kind = Kind::call;
    proto::Strings arguments;

    static constexpr std::size_t max_bytes = 256 << 10;

    /// Takes the request that starts `input`, if it is complete. Fails if it is malformed or too large.
    static std::optional<ShimRequest> take(std::string_view& input);
};

} // namespace broker
