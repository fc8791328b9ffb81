#pragma once

#include <cstdint>
#include <optional>
#include <string>

/// Public keys and certificates, as the blobs of RFC 4253 section 6.6. A blob that is cut short fails.
namespace broker {

constexpr std::string_view certificate_suffix = "-cert-v01@openssh.com";

std::string key_type(std::string_view blob);

/// The key inside a certificate, or the blob itself.
std::string plain_key(std::string_view blob);

/// An algorithm's name, without the suffix that makes it one for certificates.
std::string plain_algorithm(const std::string& algorithm);

/// The type of the plain keys that an algorithm is for.
std::string key_type_for(const std::string& algorithm);

/// The size of an RSA key's modulus. Nothing for other keys.
std::optional<std::size_t> rsa_bits(std::string_view blob);

/// "ED25519", "ECDSA" or "RSA", as OpenSSH's messages have it.
std::string key_label(std::string_view blob);

/// "SHA256:...", which for a certificate is its key's.
std::string fingerprint(std::string_view blob);

enum class KeySupport : std::uint8_t {
    ours,
    openssh_only, ///< as a host key, that is
    none,         ///< OpenSSH cannot read it either, and skips it
};

/// It never fails: a blob that is cut short has none.
KeySupport support_for(std::string_view blob);

/// The blob of a `type base64 [comment]` pair, if the two agree. The type may be a signature's, such as
/// rsa-sha2-512.
std::optional<std::string> parse_public_key(std::string_view type, std::string_view base64);

} // namespace broker
