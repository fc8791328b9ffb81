#include "broker/crypto/crypto.hpp"

#include "broker/crypto/c_bytes.hpp"
#include "proto/base/failure.hpp"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

namespace broker {

void start_crypto() {
    // Threads that wait for a name lookup may outlive main(), so OpenSSL must not tidy up under them.
    std::uint64_t options = OPENSSL_INIT_NO_ATEXIT;
#ifdef BROKER_OWN_OPENSSL
    // The system's settings are for the system's OpenSSL, and may name modules that ours cannot load.
    options |= OPENSSL_INIT_NO_LOAD_CONFIG;
#endif
    OPENSSL_init_crypto(options, nullptr);
}

std::string random_bytes(std::size_t count) {
    std::string bytes(count, '\0');
    if (RAND_bytes(bytes_of(bytes), static_cast<int>(count)) != 1) {
        proto::fail("the system gave no random bytes");
    }
    return bytes;
}

std::string sha1(std::string_view data) {
    std::string digest(SHA_DIGEST_LENGTH, '\0');
    SHA1(bytes_of(data), data.size(), bytes_of(digest));
    return digest;
}

std::string sha256(std::string_view data) {
    std::string digest(SHA256_DIGEST_LENGTH, '\0');
    SHA256(bytes_of(data), data.size(), bytes_of(digest));
    return digest;
}

std::string hmac_sha1(std::string_view key, std::string_view data) {
    std::string digest(SHA_DIGEST_LENGTH, '\0');
    HMAC(EVP_sha1(), key.data(), static_cast<int>(key.size()), bytes_of(data), data.size(), bytes_of(digest),
         nullptr);
    return digest;
}

std::string to_base64(std::string_view bytes) {
    std::string text(bytes.size() / 3 * 4 + 5, '\0');
    text.resize(static_cast<std::size_t>(
        EVP_EncodeBlock(bytes_of(text), bytes_of(bytes), static_cast<int>(bytes.size()))));
    return text;
}

std::optional<std::string> from_base64(std::string_view text) {
    const auto digits = text.substr(0, text.find_last_not_of('=') + 1);
    const std::size_t padding = text.size() - digits.size();
    std::string bytes(text.size() / 4 * 3, '\0');
    if (text.empty() || text.size() % 4 != 0 || padding > 2 || !proto::is_made_of(digits, "+/") ||
        EVP_DecodeBlock(bytes_of(bytes), bytes_of(text), static_cast<int>(text.size())) < 0) {
        return std::nullopt;
    }
    bytes.resize(bytes.size() - padding);
    return bytes;
}

} // namespace broker
