#include "broker/libssh2/signature.hpp"

#include "broker/crypto/crypto.hpp"
#include "broker/libssh2/handle.hpp"
#include "proto/base/bytes.hpp"

namespace broker {
namespace {

bool is_signed_by_plain_key(std::string_view key, std::string_view signature, std::string_view data) {
    proto::Reader fields(signature);
    const std::string algorithm(fields.string());
    fields.string();
    const std::string_view type = proto::Reader(key).string();
    const bool suits_key = algorithm == type || (type == "ssh-rsa" && algorithm.starts_with("rsa-sha2-"));
    return suits_key && fields.done() && !proto::has(algorithm, '\0') &&
           libssh2_key_verify(make_handle(nullptr).get(), algorithm.c_str(), bytes_of(key), key.size(),
                              bytes_of(signature), signature.size(), bytes_of(data), data.size()) == 0;
}

/// OpenSSH's PROTOCOL.u2f: the key ends in an application's name, and the signature in flags and a counter,
/// all of which the token signs along with the data.
bool is_signed_by_token(std::string_view key, std::string_view signature, std::string_view data) {
    proto::Reader key_fields(key);
    const std::string_view type = key_fields.string();
    const bool is_ed25519 = type == "sk-ssh-ed25519@openssh.com";
    const std::string_view plain_type = is_ed25519 ? "ssh-ed25519" : "ecdsa-sha2-nistp256";
    proto::Writer plain_key;
    plain_key.string(plain_type);
    for (int count = is_ed25519 ? 1 : 2; count > 0; --count) {
        plain_key.string(key_fields.string());
    }
    const std::string_view application = key_fields.string();

    proto::Reader fields(signature);
    const bool suits_key = fields.string() == type;
    const std::string plain_signature = proto::Writer().string(plain_type).string(fields.string()).bytes();
    const std::string_view flags_and_counter = fields.take(5);
    return suits_key && fields.done() &&
           is_signed_by_plain_key(plain_key.bytes(), plain_signature,
                                  proto::cat(sha256(application), flags_and_counter, sha256(data)));
}

} // namespace

bool is_signed_by(std::string_view key, std::string_view signature, std::string_view data) {
    return proto::Reader(key).string().starts_with("sk-") ? is_signed_by_token(key, signature, data)
                                                          : is_signed_by_plain_key(key, signature, data);
}

} // namespace broker
