#pragma once

#include "broker/crypto/secret.hpp"

#include <optional>
#include <string>

/// The little that the daemon takes from OpenSSL directly.
namespace broker {

/// Call it once, first.
void start_crypto();

std::string random_bytes(std::size_t count);
std::string sha1(std::string_view data);
std::string sha256(std::string_view data);
std::string hmac_sha1(std::string_view key, std::string_view data);
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

} // namespace broker
