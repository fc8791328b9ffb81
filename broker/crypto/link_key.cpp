#include "broker/crypto/link_key.hpp"

#include "broker/crypto/c_bytes.hpp"
#include "proto/base/failure.hpp"

#include <openssl/pem.h>
#include <openssl/x509.h>

namespace broker {
namespace {

using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;

std::string_view contents_of(const Buffer& buffer) {
    char* text = nullptr;
    const auto size =
        static_cast<std::size_t>(BIO_ctrl(buffer.get(), BIO_CTRL_INFO, 0, static_cast<void*>(&text)));
    return {text, size};
}

bool sign_for_itself(X509* certificate, EVP_PKEY* key, const std::string& name) {
    X509_NAME* subject = X509_get_subject_name(certificate);
    return X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, bytes_of(name), -1, -1, 0) == 1 &&
           X509_set_issuer_name(certificate, subject) == 1 &&
           ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
           ASN1_TIME_set_string(X509_getm_notBefore(certificate), "700101000000Z") == 1 &&
           ASN1_TIME_set_string(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
           X509_set_pubkey(certificate, key) == 1 && X509_sign(certificate, key, EVP_sha256()) > 0;
}

} // namespace

/// P-256, since the LibreSSL in a Mac's Python has nothing newer.
LinkKey LinkKey::generate(const std::string& name) {
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
        EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
    const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
    const Buffer key_text(BIO_new(BIO_s_secmem()), BIO_free);
    const Buffer certificate_text(BIO_new(BIO_s_mem()), BIO_free);
    const bool is_made =
        key && certificate && key_text && certificate_text &&
        sign_for_itself(certificate.get(), key.get(), name) &&
        PEM_write_bio_PrivateKey(key_text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1 &&
        PEM_write_bio_X509(certificate_text.get(), certificate.get()) == 1;
    if (!is_made) {
        proto::fail("OpenSSL cannot make a key for a link");
    }
    return {Secret(contents_of(key_text)), std::string(contents_of(certificate_text))};
}

} // namespace broker
