#pragma once

#include "client/config/options.hpp"

/// mosh learns a host's address by making itself the ProxyCommand, which only connects and writes the address
/// to stderr. We do both in its place, so that the call can use a held login.
namespace client {

/// If the options have that ProxyCommand, replaces it with a direct connection and says so.
bool replace_mosh_proxy(Options& options);

/// What mosh waits for.
std::string mosh_address_line(const std::string& address);

} // namespace client
