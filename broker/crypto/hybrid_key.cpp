#include "broker/crypto/hybrid_key.hpp"

#include "broker/crypto/c_bytes.hpp"
#include "proto/base/at_exit.hpp"
#include "proto/base/bytes.hpp"

#include <kem.h>
#include <openssl/evp.h>

namespace broker {
namespace {

constexpr std::size_t x25519_bytes = 32;

} // namespace

// In both public values, and in the secret, the KEM's part comes first.
HybridKey::HybridKey(std::string_view method)
    : kem_(method.starts_with("sntrup761") ? kem_sntrup761 : kem_mlkem768),
      kem_private_key_(kem_.private_key_bytes, '\0'),
      x25519_(EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519"), EVP_PKEY_free),
      public_value_(kem_.public_key_bytes + x25519_bytes, '\0') {
    unsigned char* const value = bytes_of(public_value_);
    std::size_t size = x25519_bytes;
    if (!x25519_ || EVP_PKEY_get_raw_public_key(x25519_.get(), value + kem_.public_key_bytes, &size) != 1) {
        proto::fail("OpenSSL cannot make an X25519 key");
    }
    kem_.generate(value, bytes_of(kem_private_key_));
}

HybridKey::~HybridKey() {
    proto::wipe(kem_private_key_);
}

std::optional<std::string> HybridKey::agree(std::string_view server_value) const {
    if (server_value.size() != kem_.ciphertext_bytes + x25519_bytes) {
        return std::nullopt;
    }
    std::string both(KEM_SECRET_BYTES + x25519_bytes, '\0');
    const proto::AtExit wipe([&] { proto::wipe(both); });
    kem_.decapsulate(bytes_of(both), bytes_of(server_value), bytes_of(kem_private_key_));

    const decltype(x25519_) peer(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr,
                                                             bytes_of(server_value) + kem_.ciphertext_bytes,
                                                             x25519_bytes),
                                 EVP_PKEY_free);
    const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(
        EVP_PKEY_CTX_new(x25519_.get(), nullptr), EVP_PKEY_CTX_free);
    const EVP_MD* const hash = &kem_ == &kem_sntrup761 ? EVP_sha512() : EVP_sha256();
    std::string secret(static_cast<std::size_t>(EVP_MD_get_size(hash)), '\0');
    std::size_t size = x25519_bytes;
    // OpenSSL refuses the points that give a secret of zero (RFC 7748 section 6.1).
    const bool agreed = peer && context && EVP_PKEY_derive_init(context.get()) == 1 &&
                        EVP_PKEY_derive_set_peer(context.get(), peer.get()) == 1 &&
                        EVP_PKEY_derive(context.get(), bytes_of(both) + KEM_SECRET_BYTES, &size) == 1 &&
                        EVP_Digest(both.data(), both.size(), bytes_of(secret), nullptr, hash, nullptr) == 1;
    return agreed ? std::optional(std::move(secret)) : std::nullopt;
}

} // namespace broker
