#include "client/ansible_support/inventory.hpp"

namespace client {
namespace {

constexpr int some_hosts_failed = 2;

proto::Strings arguments_for(const InventorySelection& selection) {
    proto::Strings arguments = selection.ansible_flags;
    arguments.insert(arguments.end(), {"--", selection.pattern});
    return arguments;
}

/// Our action reports every host as skipped, so all else is an error.
std::string errors_in(const std::string& output) {
    proto::Strings lines = proto::split(output, "\n");
    std::erase_if(lines, [](const std::string& line) { return line.ends_with("| SKIPPED"); });
    return proto::join(lines, "\n");
}

} // namespace

std::vector<AnsibleFlag> ansible_flags() {
    const std::string passed_on = "with --inventory: as for Ansible";
    return {{"--inventory", "FILE",
             "log in to this Ansible inventory's hosts, or to those that a pattern selects"},
            {"--vault-password-file", "FILE", passed_on},
            {"--vault-id", "ID", passed_on},
            {"--ask-vault-pass", "", passed_on},
            {"--ask-vault-password", "", passed_on},
            {"--ask-pass", "", passed_on},
            {"--connection-password-file", "FILE", passed_on},
            {"--extra-vars", "VARS", passed_on},
            {"--limit", "PATTERN", passed_on},
            {"--playbook-dir", "FOLDER", passed_on},
            {"--private-key", "FILE", passed_on},
            {"--user", "USER", passed_on}};
}

proto::Strings words_for(const std::vector<AnsibleFlag>& flags) {
    proto::Strings words;
    for (const AnsibleFlag& flag : flags) {
        if (flag.is_given) {
            words.push_back(flag.name);
        }
        for (const std::string& value : flag.values) {
            words.push_back(proto::cat(flag.name, '=', value));
        }
    }
    return words;
}

Inventory::Inventory(const InventorySelection& selection)
    : run_("ssh_broker_describe", arguments_for(selection)) {
    for (const std::string& line : run_.reports()) {
        InventoryHost& host = hosts_.emplace_back(InventoryHost::parse(line));
        host.ssh.insert(host.ssh.begin(), selection.ssh_options.begin(), selection.ssh_options.end());
    }
    std::ranges::sort(hosts_, {}, &InventoryHost::name);
}

std::string Inventory::finish() {
    const Captured ending = run_.finish();
    if (ending.status != 0 && ending.status != some_hosts_failed) {
        proto::fail("ansible could not read the inventory, and ended with status ", ending.status);
    }
    return ending.status == 0 ? "" : errors_in(ending.output);
}

} // namespace client
