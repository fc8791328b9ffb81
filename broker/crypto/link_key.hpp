#pragma once

#include "broker/crypto/secret.hpp"

#include <string>

namespace broker {

/// A new key, and a certificate that it has signed for itself, both as PEM. The certificate has no dates to
/// speak of, as two hosts' clocks may differ. Its key is used once.
struct LinkKey {
    Secret private_key;
    std::string certificate;

    static LinkKey generate(const std::string& name);
};

} // namespace broker
