#pragma once

#include "client/config/command_line.hpp"
#include "client/link/reporter.hpp"

namespace client {

/// What the daemon is asked to run for an ssh command line.
proto::Run make_request(const CommandLine& line, const Destination& destination, const Reporter& reporter);

/// The variables that SendEnv and SetEnv pass on.
proto::Strings variables_for(const Options& options);

} // namespace client
