#pragma once

#include "client/config/destination.hpp"

namespace client {

/// What LocalForward, RemoteForward and DynamicForward ask of the daemon.
proto::Forwards forwards_of(const Destination& destination);

} // namespace client
