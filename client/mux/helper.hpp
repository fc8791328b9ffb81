#pragma once

#include "proto/base/text.hpp"

namespace client {

/// The process that answers at a ControlPath, which claim_control_path() starts. Gives its exit status.
int control_path_main(const proto::Strings& arguments);

} // namespace client
