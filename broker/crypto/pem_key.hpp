#pragma once

#include "broker/crypto/secret.hpp"

#include <optional>

namespace broker {

/// An RSA or ECDSA private key from a PEM file, as its type and the fields that ssh-agent takes. Nothing if
/// the file or the passphrase is wrong, or the key is of another type.
std::optional<Secret> pem_key_fields(const Secret& file, const Secret& passphrase);

} // namespace broker
