#pragma once

#include "broker/async/task.hpp"
#include "broker/crypto/crypto.hpp"
#include "proto/target.hpp"

namespace broker {

/// Runs broker.toml's password_command and gives the first line that it prints. The account is in
/// BROKER_USER, BROKER_HOST and BROKER_PORT. Fails if the command does, or takes over a minute.
Task<Secret> run_password_command(std::string command, proto::Endpoint endpoint);

} // namespace broker
