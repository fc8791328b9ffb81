#include "broker/crypto/secret.hpp"

#include "broker/log/log.hpp"
#include "proto/base/os.hpp"

#include <atomic>
#include <memory_resource>
#include <mutex>
#include <sys/mman.h>

namespace broker {
namespace {

/// Whole pages from the system, locked if it lets us.
class LockedPages : public std::pmr::memory_resource {
    void* do_allocate(std::size_t size, std::size_t /*alignment*/) override {
        void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) {
            throw std::bad_alloc();
        }
        proto::os::exclude_from_core_files(pages, size);
        if (::mlock(pages, size) != 0 && !warned_.exchange(true)) {
            log::warning("no more memory can be locked, so secrets could reach swap; raise ulimit -l");
        }
        return pages;
    }

    void do_deallocate(void* pages, std::size_t size, std::size_t /*alignment*/) override {
        ::munmap(pages, size);
    }

    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
        return this == &other;
    }

    std::atomic<bool> warned_ = false;
};

/// Passwords share pages. A key file gets pages of its own, and gives them back when its login ends.
/// OpenSSL's secure heap would not do: it has a fixed size, and key exchanges fail once it is full.
struct SecretHeap {
    std::mutex mutex;
    LockedPages pages;
    std::pmr::unsynchronized_pool_resource pool{
        {.max_blocks_per_chunk = 256, .largest_required_pool_block = 128}, &pages};
};

/// Never destroyed, as other threads may still hold secrets while the process exits.
SecretHeap& heap() {
    static auto* const instance = new SecretHeap;
    return *instance;
}

char* allocate(std::size_t size) {
    const std::scoped_lock lock(heap().mutex);
    return static_cast<char*>(heap().pool.allocate(size, 1));
}

void release(char* bytes, std::size_t size) {
    proto::os::wipe(bytes, size);
    const std::scoped_lock lock(heap().mutex);
    heap().pool.deallocate(bytes, size, 1);
}

} // namespace

Secret::Secret(std::string_view text)
    : bytes_(allocate(text.size() + 1), [size = text.size()](char* bytes) { release(bytes, size + 1); }),
      size_(text.size()) {
    bytes_.get()[text.copy(bytes_.get(), size_)] = '\0';
}

} // namespace broker
