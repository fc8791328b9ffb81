#pragma once

#include "client/config/options.hpp"

namespace client {

/// The host's name after CanonicalizeHostname and its companions, which ask the resolver.
std::string canonical_name(const std::string& host, const Options& options);

bool is_numeric_address(const std::string& host);

/// `127.0.0.1` for `127.1`.
std::string usual_spelling(const std::string& address, const Options& options);

} // namespace client
