#pragma once

#include "client/ansible_support/ansible_run.hpp"
#include "client/ansible_support/inventory_host.hpp"

namespace client {

/// One of Ansible's own flags, which `broker login` passes on.
struct AnsibleFlag {
    std::string name;
    std::string value_name; ///< empty if it takes none
    std::string help;
    proto::Strings values;
    bool is_given = false;
};

/// `--inventory` comes first.
std::vector<AnsibleFlag> ansible_flags();
/// Those that were given, for Ansible.
proto::Strings words_for(const std::vector<AnsibleFlag>& flags);

struct InventorySelection {
    std::string pattern;
    proto::Strings ansible_flags;
    proto::Strings ssh_options; ///< which win over Ansible's
};

/// How Ansible would reach each selected host. Keys that Ansible keeps in an agent work until finish().
class Inventory {
public:
    explicit Inventory(const InventorySelection& selection);

    /// Those that Ansible reaches by ssh, in order of name.
    [[nodiscard]] const std::vector<InventoryHost>& hosts() const { return hosts_; }

    /// Gives Ansible's account of the hosts that it could not describe. Fails if it did not get as far as
    /// the hosts.
    std::string finish();

private:
    AnsibleRun run_;
    std::vector<InventoryHost> hosts_;
};

} // namespace client
