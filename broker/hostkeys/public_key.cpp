#include "broker/hostkeys/public_key.hpp"

#include "broker/crypto/crypto.hpp"
#include "proto/base/bytes.hpp"
#include "proto/base/failure.hpp"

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

KeySupport support_for(std::string_view blob) {
    constexpr std::size_t ed25519_bytes = 32;
    constexpr std::size_t min_rsa_bits = 1024;
    try {
        const std::string key = plain_key(blob);
        proto::Reader in(key);
        const std::string_view type = in.string();
        if (type == "ssh-mldsa44-ed25519@openssh.com" || type == "sk-ssh-ed25519@openssh.com" ||
            type == "sk-ecdsa-sha2-nistp256@openssh.com") {
            return KeySupport::openssh_only;
        }
        const std::string_view first = in.string();
        const bool is_ecdsa = proto::has(proto::Strings{"nistp256", "nistp384", "nistp521"}, first) &&
                              type == proto::cat("ecdsa-sha2-", first);
        const bool is_whole = type == "ssh-ed25519"
                                  ? first.size() == ed25519_bytes
                                  : (is_ecdsa || rsa_bits(key) >= min_rsa_bits) && !in.string().empty();
        return is_whole && in.done() ? KeySupport::ours : KeySupport::none;
    } catch (const proto::Failure&) {
        return KeySupport::none;
    }
}

std::optional<std::string> parse_public_key(std::string_view type, std::string_view base64) {
    std::string name(type.starts_with("webauthn-sk-ecdsa-") ? type.substr(type.find("sk-")) : type);
    if (name.starts_with("rsa-sha2-256") || name.starts_with("rsa-sha2-512")) {
        name.replace(0, std::string_view("rsa-sha2-256").size(), "ssh-rsa");
    }
    auto blob = from_base64(base64);
    return blob && blob->starts_with(proto::Writer().string(name).bytes()) ? blob : std::nullopt;
}

} // namespace broker
