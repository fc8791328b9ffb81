#include "broker/libssh2/private_key.hpp"

#include "broker/libssh2/handle.hpp"
#include "proto/base/bytes.hpp"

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

} // namespace broker
