#include "client/inventory/inventory.hpp"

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
