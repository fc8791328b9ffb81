#pragma once

#include "client/config/destination.hpp"

namespace client {

/// What `ssh -G` prints, in OpenSSH's spelling.
std::string dump(const Destination& destination);

} // namespace client
