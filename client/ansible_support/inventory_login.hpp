#pragma once

#include "client/ansible_support/inventory.hpp"
#include "client/link/login_run.hpp"

namespace client {

/// `broker login --inventory`: bastions first, several hosts at a time, and then one by one those that need a
/// person. Gives the exit status.
int log_in_to_inventory(const InventorySelection& selection, LoginRun& run);

} // namespace client
