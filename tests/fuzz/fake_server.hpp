#pragma once

#include "proto/base/bytes.hpp"

#include <openssl/evp.h>

namespace fuzz {

/// Just enough of an SSH server to agree on keys with our transport: curve25519, Ed25519, AES-CTR and
/// HMAC-SHA256, with delayed compression on offer.
class FakeServer {
public:
    /// Its version line and its KEXINIT packet.
    std::string greeting();
    static std::string offer();

    /// Takes the client's bytes during the handshake, and gives the next that the server sends.
    std::string answer(std::string_view from_client);

    /// A packet with this payload.
    std::string send(std::string_view payload);
    /// Protects a packet, however wrong its length and padding are.
    std::string seal(std::string packet);

    /// A key exchange's reply but for its last byte, which leaves the client waiting.
    static std::string sample_reply();
    static std::string sample_pem_key();

private:
    std::string exchange_keys(std::string_view client_point);

    std::string client_version_;
    std::string client_offer_;
    std::string mac_key_;
    std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher_{nullptr, EVP_CIPHER_CTX_free};
    std::uint32_t sequence_ = 0;
};

} // namespace fuzz
