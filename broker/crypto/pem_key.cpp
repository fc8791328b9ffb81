#include "broker/crypto/pem_key.hpp"

#include "broker/crypto/c_bytes.hpp"
#include "proto/base/at_exit.hpp"
#include "proto/base/bytes.hpp"

#include <openssl/core_names.h>
#include <openssl/pem.h>

namespace broker {
namespace {

constexpr std::size_t max_field_bytes = 4096;

/// As an mpint (RFC 4251 section 5).
void append_number(std::string& fields, const EVP_PKEY* key, const char* name) {
    BIGNUM* number = nullptr;
    if (EVP_PKEY_get_bn_param(key, name, &number) == 1) {
        const std::size_t start = fields.size();
        fields.resize(start + static_cast<std::size_t>(BN_bn2mpi(number, nullptr)));
        BN_bn2mpi(number, bytes_of(fields) + start);
    }
    BN_clear_free(number);
}

} // namespace

std::optional<Secret> pem_key_fields(const Secret& file, const Secret& passphrase) {
    const std::unique_ptr<BIO, decltype(&BIO_free)> text(
        BIO_new_mem_buf(file.c_str(), static_cast<int>(file.view().size())), BIO_free);
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
        PEM_read_bio_PrivateKey(text.get(), nullptr, nullptr, const_cast<char*>(passphrase.c_str())),
        EVP_PKEY_free);
    std::string fields;
    fields.reserve(6 * max_field_bytes); // so that it leaves no copy behind as it grows
    const proto::AtExit wipe([&] { proto::wipe(fields); });
    if (key && EVP_PKEY_is_a(key.get(), "RSA") == 1) {
        fields += proto::Writer().string("ssh-rsa").bytes();
        for (const char* name :
             {OSSL_PKEY_PARAM_RSA_N, OSSL_PKEY_PARAM_RSA_E, OSSL_PKEY_PARAM_RSA_D,
              OSSL_PKEY_PARAM_RSA_COEFFICIENT1, OSSL_PKEY_PARAM_RSA_FACTOR1, OSSL_PKEY_PARAM_RSA_FACTOR2}) {
            append_number(fields, key.get(), name);
        }
    } else if (key && EVP_PKEY_is_a(key.get(), "EC") == 1) {
        std::string point(max_field_bytes, '\0');
        std::size_t size = 0;
        EVP_PKEY_get_octet_string_param(key.get(), OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, bytes_of(point),
                                        point.size(), &size);
        const std::string curve = proto::cat("nistp", EVP_PKEY_get_bits(key.get()));
        fields +=
            proto::Writer().string("ecdsa-sha2-" + curve).string(curve).string(point.substr(0, size)).bytes();
        append_number(fields, key.get(), OSSL_PKEY_PARAM_PRIV_KEY);
    }
    return fields.empty() ? std::nullopt : std::optional(Secret(fields));
}

} // namespace broker
