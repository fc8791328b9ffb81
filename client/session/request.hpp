#pragma once

#include "client/config/command_line.hpp"
#include "client/link/reporter.hpp"

namespace client {

/// What the daemon is asked to run for an ssh command line.
proto::Run make_request(const CommandLine& line, const Destination& destination, const Reporter& reporter);

/// The variables that SendEnv and SetEnv pass on.
proto::Strings variables_for(const Destination& destination);

/// Fails if the command line and ssh_config disagree on what to run.
void check_command(const CommandLine& line, const Options& options);

} // namespace client
