#pragma once

#include "proto/base/text.hpp"

namespace client {

/// The list that a value of Ciphers, MACs, KexAlgorithms or another such keyword stands for. An empty value
/// gives the default. An unknown name is skipped, as it may be a newer OpenSSH's. Fails with
/// Cause::needs_openssh if none is left.
proto::Strings assemble_algorithms(std::string_view keyword, std::string_view value);

/// What `ssh -Q` prints: only what the broker itself supports. Fails on an unknown query.
proto::Strings query_algorithms(std::string_view query);

} // namespace client
