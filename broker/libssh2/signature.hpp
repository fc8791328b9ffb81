#pragma once

#include <string_view>

namespace broker {

/// Whether a signature blob is that plain public key's signature of `data`, by the algorithm that the blob
/// names. The key may be on a FIDO token. Fails if either blob is cut short.
bool is_signed_by(std::string_view key, std::string_view signature, std::string_view data);

} // namespace broker
