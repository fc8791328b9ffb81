#pragma once

#include <cstddef>

namespace broker {

/// Raises `ulimit -n` as far as is allowed and useful.
void raise_descriptor_limit();

std::size_t descriptor_limit();

/// How many more descriptors could be opened, counting no further than `wanted`. It opens none itself.
std::size_t free_descriptors(std::size_t wanted);

} // namespace broker
