#pragma once

#include "proto/base/text.hpp"

namespace client {

/// The list that a value of Ciphers, MACs, KexAlgorithms, HostKeyAlgorithms or PubkeyAcceptedAlgorithms
/// stands for. An empty value gives the default. Fails on a name that OpenSSH does not know either.
proto::Strings assemble_algorithms(std::string_view keyword, std::string_view value);

/// What `ssh -Q` prints: only what the broker itself supports. Fails on an unknown query.
proto::Strings query_algorithms(std::string_view query);

} // namespace client
