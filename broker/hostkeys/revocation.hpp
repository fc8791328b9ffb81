#pragma once

#include <string_view>

namespace broker {

/// Whether the contents of a RevokedHostKeys file revoke this key or certificate, or the key inside it, or
/// its authority. The file is a KRL, or one public key a line. Fails if it is neither, as it might have meant
/// to.
bool is_revoked_by(std::string_view file, std::string_view blob);

} // namespace broker
