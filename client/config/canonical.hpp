#pragma once

#include "client/config/options.hpp"

namespace client {

/// The host's name after CanonicalizeHostname and its companions, which ask the resolver.
std::string canonical_name(const std::string& host, const Options& options);

bool is_numeric_address(const std::string& host);

} // namespace client
