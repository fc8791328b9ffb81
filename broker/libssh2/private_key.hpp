#pragma once

#include "broker/crypto/crypto.hpp"

/// Private key files, in OpenSSH's format or PEM. The calls block while they derive a key from the
/// passphrase, and give nothing if the file or the passphrase is wrong.
namespace broker {

std::optional<std::string> public_key_of(const Secret& file, const Secret& passphrase);

/// The whole signature blob, algorithm name included.
std::optional<std::string> sign_with(const Secret& file, const Secret& passphrase,
                                     const std::string& algorithm, std::string_view data);

/// The private key's type and fields, as ssh-agent takes them, and its comment if the file has one.
struct ExportedKey {
    Secret fields;
    std::string comment;
};
std::optional<ExportedKey> export_key(const Secret& file, const Secret& passphrase);

} // namespace broker
