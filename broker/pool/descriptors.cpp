#include "broker/pool/descriptors.hpp"

#include <algorithm>
#include <poll.h>
#include <sys/resource.h>
#include <vector>

namespace broker {
namespace {

constexpr rlim_t useful_descriptors = 1 << 16;

std::size_t count_closed(std::size_t first, std::size_t end) {
    std::vector<pollfd> numbers;
    for (std::size_t number = first; number < end; ++number) {
        numbers.push_back({static_cast<int>(number), POLLIN, 0});
    }
    ::poll(numbers.data(), numbers.size(), 0);
    return static_cast<std::size_t>(std::ranges::count(numbers, POLLNVAL, &pollfd::revents));
}

} // namespace

void raise_descriptor_limit() {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, useful_descriptors));
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::size_t descriptor_limit() {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    return std::min<rlim_t>(limit.rlim_cur, 1 << 20);
}

std::size_t free_descriptors(std::size_t wanted) {
    const std::size_t limit = descriptor_limit();
    // The lowest free number is always given out first, so the highest ones usually settle it.
    if (wanted <= limit && count_closed(limit - wanted, limit) == wanted) {
        return wanted;
    }
    return std::min(count_closed(0, limit), wanted);
}

} // namespace broker
