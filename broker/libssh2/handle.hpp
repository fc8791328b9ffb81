#pragma once

#include "broker/crypto/c_bytes.hpp"
#include "proto/base/failure.hpp"

#include <libssh2_messages.h>
#include <memory>

/// Owners for what libssh2 allocates. Private to this folder.
namespace broker {

using Handle = std::unique_ptr<LIBSSH2_SESSION, decltype(&libssh2_session_free)>;

inline Handle make_handle(void* context) {
    Handle handle(libssh2_session_init_ex(nullptr, nullptr, nullptr, context), libssh2_session_free);
    if (!handle) {
        throw std::bad_alloc();
    }
    return handle;
}

/// Bytes that a libssh2 call hands over.
class Allocation {
public:
    explicit Allocation(const Handle& handle) : session_(handle.get()) {}
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation() { libssh2_free(session_, data); }

    [[nodiscard]] std::string_view view() const { return {reinterpret_cast<const char*>(data), size}; }

    unsigned char* data = nullptr;
    std::size_t size = 0;

private:
    LIBSSH2_SESSION* session_;
};

} // namespace broker
