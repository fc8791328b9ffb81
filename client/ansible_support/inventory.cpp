#include "client/ansible_support/inventory.hpp"

#include "client/ansible_support/setup.hpp"
#include "client/system/io.hpp"

#include <nlohmann/json.hpp>

namespace client {
namespace {

constexpr int some_hosts_failed = 2;

/// Gives Ansible's arguments.
proto::Strings prepare_for(const InventorySelection& selection) {
    point_ansible_at_broker();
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

std::vector<AnsibleFlag> ansible_flags(const std::string& help) {
    return {{"--inventory", "FILE", help},
            {"--vault-password-file", "FILE"},
            {"--vault-id", "ID"},
            {"--ask-vault-pass"},
            {"--ask-vault-password"},
            {"--ask-pass"},
            {"--connection-password-file", "FILE"},
            {"--extra-vars", "VARS"},
            {"--limit", "PATTERN"},
            {"--playbook-dir", "FOLDER"},
            {"--private-key", "FILE"},
            {"--user", "USER"}};
}

Inventory::Inventory(const InventorySelection& selection)
    : pattern_(selection.pattern), run_("ssh_broker_describe", prepare_for(selection)) {
    proto::os::forbid_inspection();
    for (const std::string& line : run_.reports()) {
        if (const auto report = nlohmann::json::parse(line, nullptr, false); report.contains("unavailable")) {
            others_[report.value("name", "")] = report.value("unavailable", "");
            continue;
        }
        InventoryHost& host = hosts_.emplace_back(InventoryHost::parse(line));
        host.ssh.insert(host.ssh.begin(), selection.ssh_options.begin(), selection.ssh_options.end());
    }
    std::ranges::sort(hosts_, {}, &InventoryHost::name);
}

const InventoryHost& Inventory::host_named(const std::string& name) const {
    const auto found = std::ranges::find(hosts_, name, &InventoryHost::name);
    if (found == hosts_.end()) {
        proto::fail(others_.contains(name) ? others_.at(name)
                                           : "the inventory has no ssh host named " + name);
    }
    return *found;
}

void Inventory::require_hosts() {
    if (hosts_.empty()) {
        finish_aloud();
        proto::fail("the inventory has no ssh host that matches ", pattern_,
                    others_.empty() ? "" : ": " + others_.begin()->second);
    }
}

proto::Strings Inventory::hosts_in(const std::string& account) {
    proto::Strings names;
    for (const std::string& line : proto::split(account, "\n")) {
        if (const std::size_t end = line.find(" | FAILED");
            end != std::string::npos && !line.starts_with(' ')) {
            names.push_back(line.substr(0, end));
        }
    }
    return names;
}

bool Inventory::finish_aloud() {
    const std::string errors = finish();
    print_error(proto::printable(errors, "\n"), errors.empty() ? "" : "\n");
    return errors.empty();
}

std::string Inventory::finish() {
    const Captured ending = run_.finish();
    if (ending.status != 0 && ending.status != some_hosts_failed) {
        proto::fail("ansible could not read the inventory, and ended with status ", ending.status);
    }
    return ending.status == 0 ? "" : errors_in(ending.output);
}

} // namespace client
