#include "proto/base/bytes.hpp"

#include "proto/base/os.hpp"

#include <cstring>

namespace proto {
namespace {

constexpr std::size_t bulk_bytes = 16 << 10;

} // namespace

void ByteQueue::append(std::string_view bytes) {
    if (!bytes.empty()) {
        std::memcpy(prepare(bytes.size()), bytes.data(), bytes.size());
        commit(bytes.size());
    }
}

char* ByteQueue::prepare(std::size_t size) {
    const std::size_t held = this->size();
    if (capacity_ - end_ >= size) {
        return storage_.get() + end_;
    }
    // Sliding only over as much as was consumed keeps the cost per byte constant.
    if (capacity_ - held >= size && held <= begin_) {
        std::memmove(storage_.get(), storage_.get() + begin_, held);
    } else {
        // A large piece is part of a stream, so make room for many at once. Untouched pages cost nothing.
        capacity_ = std::max<std::size_t>(2 * held + size, size >= bulk_bytes ? 32 * bulk_bytes : 256);
        auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
        view().copy(larger.get(), held);
        storage_ = std::move(larger);
    }
    begin_ = 0;
    end_ = held;
    return storage_.get() + end_;
}

void ByteQueue::commit(std::size_t size) {
    end_ += size;
    consume(0);
}

void ByteQueue::consume(std::size_t size) {
    begin_ += size;
    if (empty()) {
        *this = {};
    }
}

void ByteQueue::wipe(std::size_t size) {
    if (size > 0) {
        os::wipe(storage_.get() + begin_, size);
    }
}

void wipe(std::string& secret) {
    os::wipe(secret.data(), secret.size());
    secret.clear();
}

} // namespace proto
