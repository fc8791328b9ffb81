#pragma once

#include "client/config/tokens.hpp"
#include "proto/target.hpp"

/// ssh's options about logging in and trust, as the daemon takes them. Each fails if a value is bad.
namespace client {

proto::Authentication authentication_of(const Options& options);
proto::Algorithms algorithms_of(const Options& options);
proto::RekeyLimit rekey_limit_of(const Options& options);

/// All but the paths of files.
proto::Trust trust_of(const Options& options, const Tokens& tokens);

} // namespace client
