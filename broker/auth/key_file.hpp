#pragma once

#include "broker/crypto/crypto.hpp"

namespace broker {

/// A private key file, still locked.
struct KeyFile {
    std::string path;
    Secret contents;
    bool encrypted = false;
    std::string public_key; ///< empty for an encrypted PEM file, which hides that too

    /// Nothing if the file is missing or holds a public key. Fails, naming it, if it is unfit for use.
    static std::optional<KeyFile> load(const std::string& path);

    /// The same for a private key's text. `path` is only for messages.
    static KeyFile parse(const std::string& path, std::string_view text);
};

/// The key or certificate in a `.pub` file, if there is one.
std::optional<std::string> load_public_key(const std::string& path);

} // namespace broker
