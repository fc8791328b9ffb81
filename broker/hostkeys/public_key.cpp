#include "broker/hostkeys/public_key.hpp"

#include "broker/crypto/crypto.hpp"
#include "proto/base/bytes.hpp"

#include <bit>

namespace broker {

std::string key_type(std::string_view blob) {
    return std::string(proto::Reader(blob).string());
}

std::string plain_key(std::string_view blob) {
    proto::Reader in(blob);
    std::string type(in.string());
    if (!type.ends_with(certificate_suffix)) {
        return std::string(blob);
    }
    // OpenSSH's PROTOCOL.certkeys: a nonce, and then the plain key's own fields.
    type.resize(type.size() - certificate_suffix.size());
    const bool on_token = type.starts_with("sk-");
    int fields = (proto::contains(type, "ed25519") ? 1 : type == "ssh-dss" ? 4 : 2) + (on_token ? 1 : 0);
    proto::Writer out;
    out.string(on_token ? type + "@openssh.com" : type);
    for (in.string(); fields > 0; --fields) {
        out.string(in.string());
    }
    return out.bytes();
}

std::string plain_algorithm(const std::string& algorithm) {
    const auto suffix = algorithm.find(certificate_suffix);
    const bool keeps_domain = suffix != std::string::npos && algorithm.starts_with("sk-");
    return algorithm.substr(0, suffix) + (keeps_domain ? "@openssh.com" : "");
}

std::string key_type_for(const std::string& algorithm) {
    return algorithm.starts_with("rsa-sha2-") ? "ssh-rsa" : plain_algorithm(algorithm);
}

std::optional<std::size_t> rsa_bits(std::string_view blob) {
    proto::Reader in(blob);
    if (in.string() != "ssh-rsa") {
        return std::nullopt;
    }
    in.string();
    auto modulus = in.string();
    modulus.remove_prefix(std::min(modulus.find_first_not_of('\0'), modulus.size()));
    return modulus.empty()
               ? 0
               : 8 * (modulus.size() - 1) + std::bit_width(static_cast<unsigned char>(modulus[0]));
}

std::string key_label(std::string_view blob) {
    const std::string type = key_type(blob);
    return proto::contains(type, "ed25519") ? "ED25519"
           : proto::contains(type, "ecdsa") ? "ECDSA"
           : proto::contains(type, "rsa")   ? "RSA"
                                            : "unknown";
}

std::string fingerprint(std::string_view blob) {
    const std::string digest = to_base64(sha256(plain_key(blob)));
    return "SHA256:" + digest.substr(0, digest.find('='));
}

std::optional<std::string> parse_public_key(std::string_view type, std::string_view base64) {
    auto blob = from_base64(base64);
    return blob && blob->starts_with(proto::Writer().string(type).bytes()) ? blob : std::nullopt;
}

} // namespace broker
