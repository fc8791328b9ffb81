#include "broker/libssh2/private_key.hpp"

#include "broker/crypto/pem_key.hpp"
#include "broker/libssh2/handle.hpp"
#include "proto/base/at_exit.hpp"
#include "proto/base/bytes.hpp"

#include <openssl/crypto.h>

namespace broker {

std::optional<std::string> public_key_of(const Secret& file, const Secret& passphrase) {
    const Handle handle = make_handle(nullptr);
    Allocation blob(handle);
    if (libssh2_key_public(handle.get(), file.c_str(), file.view().size(), passphrase.c_str(), &blob.data,
                           &blob.size) != 0) {
        return std::nullopt;
    }
    return std::string(blob.view());
}

std::optional<std::string> sign_with(const Secret& file, const Secret& passphrase,
                                     const std::string& algorithm, std::string_view data) {
    const Handle handle = make_handle(nullptr);
    Allocation signature(handle);
    if (libssh2_key_sign(handle.get(), file.c_str(), file.view().size(), passphrase.c_str(),
                         algorithm.c_str(), bytes_of(data), data.size(), &signature.data,
                         &signature.size) != 0) {
        return std::nullopt;
    }
    return proto::Writer().string(algorithm).string(signature.view()).bytes();
}

std::optional<ExportedKey> export_key(const Secret& file, const Secret& passphrase) {
    if (!proto::contains(file.view(), "BEGIN OPENSSH PRIVATE KEY")) {
        const auto fields = pem_key_fields(file, passphrase);
        return fields ? std::optional(ExportedKey{*fields}) : std::nullopt;
    }
    const Handle handle = make_handle(nullptr);
    Allocation all(handle);
    if (libssh2_key_private(handle.get(), file.c_str(), file.view().size(), passphrase.c_str(), &all.data,
                            &all.size) != 0) {
        return std::nullopt;
    }
    const proto::AtExit wipe([&] { OPENSSL_cleanse(all.data, all.size); });
    proto::Reader in(all.view());
    const std::string_view type = in.string();
    for (int count = type == "ssh-ed25519" ? 2 : type == "ssh-rsa" ? 6 : 3; count > 0; --count) {
        in.string();
    }
    const Secret fields(all.view().substr(0, all.size - in.rest().size()));
    return ExportedKey{fields, std::string(in.string())};
}

} // namespace broker
