#pragma once

#include "proto/base/text.hpp"

namespace client {

/// The addresses of this machine's interfaces that are up, in numbers.
proto::Strings local_addresses();

/// Whether any address is in one of the comma-separated networks, such as `10.0.0.0/8`. Fails on a bad one.
bool is_in_networks(const proto::Strings& addresses, const std::string& networks);

} // namespace client
