#pragma once

#include "client/link/login_run.hpp"

namespace client {

struct InventorySelection {
    std::string pattern;
    proto::Strings ansible_flags;
    proto::Strings ssh_options; ///< which win over Ansible's
};

/// `broker login --inventory`: bastions first, several hosts at a time, and then one by one those that need a
/// person. Gives the exit status.
int log_in_to_inventory(const InventorySelection& selection, LoginRun& run);

} // namespace client
