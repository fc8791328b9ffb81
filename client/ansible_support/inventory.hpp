#pragma once

#include "client/ansible_support/ansible_run.hpp"
#include "client/ansible_support/inventory_host.hpp"

#include <map>

namespace client {

/// One of Ansible's own flags, which a command with `--inventory` passes on.
struct AnsibleFlag {
    std::string name;
    std::string value_name; ///< empty if it takes none
    std::string help = "with --inventory: as for Ansible";
    proto::Strings values;
    bool is_given = false;
};

/// `--inventory` comes first, with that help.
std::vector<AnsibleFlag> ansible_flags(const std::string& help);

struct InventorySelection {
    std::string pattern;
    proto::Strings ansible_flags;
    proto::Strings ssh_options; ///< which win over Ansible's
};

/// How Ansible would reach each selected host. Keys that Ansible keeps in an agent work until finish().
/// From now on the ssh on PATH is ours, so that one in a ProxyCommand finds its bastion held.
class Inventory {
public:
    explicit Inventory(const InventorySelection& selection);

    /// Those that Ansible reaches by ssh, in order of name.
    [[nodiscard]] const std::vector<InventoryHost>& hosts() const { return hosts_; }

    /// The others, each with how Ansible reaches it.
    [[nodiscard]] const std::map<std::string, std::string>& others() const { return others_; }

    /// Fails if there is none of that name.
    [[nodiscard]] const InventoryHost& host_named(const std::string& name) const;

    /// Gives Ansible's account of the hosts that it could not describe. Fails if it did not get as far as
    /// the hosts.
    std::string finish();
    /// The names in such an account.
    static proto::Strings hosts_in(const std::string& account);
    /// The same as finish(), but it prints that account, and says whether it is empty.
    bool finish_aloud();
    /// Fails, saying why, if it has no host.
    void require_hosts();

private:
    std::string pattern_;
    AnsibleRun run_;
    std::vector<InventoryHost> hosts_;
    std::map<std::string, std::string> others_;
};

} // namespace client
