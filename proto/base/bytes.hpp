#pragma once

#include "proto/base/failure.hpp"

#include <memory>

namespace proto {

/// The one reader of outside bytes, in SSH's encoding (RFC 4251 section 5). It borrows them, and fails
/// with Cause::malformed instead of passing their end.
class Reader {
public:
    explicit Reader(std::string_view bytes) : rest_(bytes) {}

    std::string_view take(std::size_t size) {
        if (size > rest_.size()) {
            fail(Cause::malformed, "a message ends too early");
        }
        const auto taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    std::uint8_t u8() { return static_cast<std::uint8_t>(number(1)); }
    std::uint32_t u32() { return static_cast<std::uint32_t>(number(4)); }
    std::uint64_t u64() { return number(8); }
    bool boolean() { return u8() != 0; }
    std::string_view string() { return take(u32()); }
    [[nodiscard]] std::string_view rest() const { return rest_; }
    [[nodiscard]] bool done() const { return rest_.empty(); }

private:
    std::uint64_t number(std::size_t size) {
        std::uint64_t value = 0;
        for (const char byte : take(size)) {
            value = value << 8 | static_cast<unsigned char>(byte);
        }
        return value;
    }

    std::string_view rest_;
};

/// Builds what a Reader reads.
class Writer {
public:
    Writer& u8(std::uint8_t value) { return number(value, 1); }
    Writer& u32(std::size_t value) { return number(value, 4); }
    Writer& u64(std::uint64_t value) { return number(value, 8); }
    Writer& boolean(bool value) { return u8(value ? 1 : 0); }
    Writer& string(std::string_view value) { return u32(value.size()).raw(value); }
    Writer& raw(std::string_view value) {
        bytes_ += value;
        return *this;
    }

    [[nodiscard]] const std::string& bytes() const { return bytes_; }

private:
    Writer& number(std::uint64_t value, int size) {
        for (int shift = 8 * (size - 1); shift >= 0; shift -= 8) {
            bytes_ += static_cast<char>(value >> shift);
        }
        return *this;
    }

    std::string bytes_;
};

/// Bytes waiting their turn, contiguous. An empty queue holds no memory, so idle connections stay small.
/// The owner keeps it within a cap.
class ByteQueue {
public:
    [[nodiscard]] std::string_view view() const { return {storage_.get() + begin_, size()}; }
    [[nodiscard]] std::size_t size() const { return end_ - begin_; }
    [[nodiscard]] bool empty() const { return size() == 0; }

    void append(std::string_view bytes);

    /// Room for `size` more bytes; commit() then says how many were written.
    char* prepare(std::size_t size);
    void commit(std::size_t size);

    void consume(std::size_t size);
    void clear() { consume(size()); }

    /// Zeroes the first `size` bytes, which held a secret.
    void wipe(std::size_t size);

private:
    std::unique_ptr<char[]> storage_;
    std::size_t capacity_ = 0;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

/// Zeroes and empties a string that held a secret.
void wipe(std::string& secret);

} // namespace proto
