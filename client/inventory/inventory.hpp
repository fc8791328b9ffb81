#pragma once

#include "client/inventory/inventory_host.hpp"

namespace client {

struct Inventory {
    std::vector<InventoryHost> hosts; ///< those that Ansible reaches by ssh, in order of name
    std::string errors;               ///< Ansible's account of the hosts that it could not describe
};

/// Has Ansible say how it would reach each host that the pattern selects. `flags` are Ansible's own. It may
/// prompt, as for a vault's password. Fails if Ansible does not get as far as the hosts.
Inventory read_inventory(const std::string& pattern, const proto::Strings& flags);

} // namespace client
