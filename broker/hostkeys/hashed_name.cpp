#include "broker/hostkeys/hashed_name.hpp"

#include "broker/crypto/crypto.hpp"
#include "proto/base/text.hpp"

// Only OpenSSL's older interface can copy a digest's state without allocating.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace broker {
namespace {

constexpr std::size_t salt_bytes = 20;

SHA_CTX keyed_state(std::string salt, char pad) {
    salt.resize(SHA_CBLOCK);
    for (char& byte : salt) {
        byte = static_cast<char>(byte ^ pad);
    }
    SHA_CTX state{};
    SHA1_Init(&state);
    SHA1_Update(&state, salt.data(), salt.size());
    return state;
}

} // namespace

std::string HashedName::make(const std::string& name) {
    const std::string salt = random_bytes(salt_bytes);
    return proto::cat(prefix, to_base64(salt), '|', to_base64(hmac_sha1(salt, name)));
}

std::optional<HashedName> HashedName::parse(std::string_view field) {
    field.remove_prefix(prefix.size());
    const auto salt = from_base64(proto::take_word(field, "|"));
    const auto digest = from_base64(field.substr(field.empty() ? 0 : 1));
    if (!salt || salt->size() != salt_bytes || !digest || digest->size() != SHA_DIGEST_LENGTH) {
        return std::nullopt;
    }
    HashedName hashed;
    hashed.inner_ = keyed_state(*salt, 0x36);
    hashed.outer_ = keyed_state(*salt, 0x5c);
    std::ranges::copy(*digest, hashed.digest_.begin());
    return hashed;
}

bool HashedName::matches(std::string_view name) const {
    std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
    SHA_CTX state = inner_;
    SHA1_Update(&state, name.data(), name.size());
    SHA1_Final(digest.data(), &state);
    state = outer_;
    SHA1_Update(&state, digest.data(), digest.size());
    SHA1_Final(digest.data(), &state);
    return digest == digest_;
}

} // namespace broker

#pragma GCC diagnostic pop
