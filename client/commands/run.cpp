#include "client/commands/entry_points.hpp"
#include "client/commands/inventory_flags.hpp"
#include "client/fleet/calls.hpp"
#include "client/session/request.hpp"
#include "client/system/io.hpp"

namespace client {
namespace {

using proto::Strings;

/// Well below the usual limit of 1,024 descriptors.
constexpr std::uint64_t most_parallel = 512;

std::size_t parallel_calls(const std::string& text) {
    const std::uint64_t count = proto::parse_number(text).value_or(0);
    if (count == 0 || count > most_parallel) {
        proto::fail("--parallel takes a number from 1 to ", most_parallel, ", not ", text);
    }
    return count;
}

std::vector<FleetMember> members_of(const Inventory& inventory) {
    std::vector<FleetMember> members;
    for (const InventoryHost& host : inventory.hosts()) {
        members.push_back({host.name,
                           [&] {
                               return proto::Run{.target = host.target(),
                                                 .variables = variables_for(host.destination())};
                           },
                           [&](const proto::Prompt& prompt) { return host.answer(prompt); }});
    }
    for (const auto& [name, reason] : inventory.others()) {
        members.push_back({name, [why = reason]() -> proto::Run { proto::fail(why); }});
    }
    return members;
}

int run_on_inventory(const InventorySelection& selection, const FleetOrder& order, FleetReport::Form form) {
    Inventory inventory(selection);
    inventory.require_hosts();
    FleetReport report(form);
    call_fleet(members_of(inventory), order, report);
    const std::string errors = inventory.finish();
    print_error(proto::printable(errors, "\n"), errors.empty() ? "" : "\n");
    for (const std::string& name : Inventory::hosts_in(errors)) {
        report.add({.name = name, .failure = "Ansible could not work out how to reach it"});
    }
    return report.finish() && errors.empty() ? 0 : 1;
}

int run_on_held(const std::string& pattern, const FleetOrder& order, FleetReport::Form form) {
    const auto status = ask_running_daemon<proto::Status>(proto::StatusQuery());
    const std::vector<FleetMember> members = select_held(status.value_or(proto::Status()), pattern);
    FleetReport report(form);
    call_fleet(members, order, report);
    return report.finish() ? 0 : 1;
}

} // namespace

int run_main(const Strings& arguments) {
    bool group = false;
    bool json = false;
    std::string parallel = "64";
    std::string timeout;
    std::string pattern;
    std::vector<Flag> flags{
        {"--group", &group, "wait for all, and print equal output once, under its hosts' names"},
        {"--json", &json, "one JSON object a line for each host, for scripts"},
        {"--parallel", &parallel, "run on at most this many hosts at once (default 64)", "N"},
        {"--timeout", &timeout,
         "stop waiting for a host after this long, such as 30s; its command may run on", "DURATION"},
        {"PATTERN", &pattern,
         "held hosts, such as all or 'web*,!web3'; with --inventory, Ansible's pattern"}};
    InventoryFlags inventory_flags("take the hosts from this Ansible inventory, and log in where needed");
    inventory_flags.add_to(flags);
    const auto divider = std::ranges::find(arguments, "--");
    const Strings own(arguments.begin(), divider);
    if (proto::has(own, "-i")) {
        proto::fail("for an inventory, write --inventory FILE; a command goes after --");
    }
    if (divider == arguments.end() && !proto::has(own, "--help") && !proto::has(own, "-h")) {
        print_error("broker: run takes PATTERN -- COMMAND; see broker run --help\n");
        return 2;
    }
    const std::string description =
        "Runs a command, with no input, on many hosts at once:\n  broker run [OPTIONS] PATTERN -- COMMAND";
    if (const auto status = parse_flags("run", description, flags, own)) {
        return *status;
    }
    if (pattern.empty() || arguments.end() - divider < 2 || (group && json)) {
        print_error(
            "broker: ", group && json ? "give --group or --json, not both" : "run takes PATTERN -- COMMAND",
            "; see broker run --help\n");
        return 2;
    }
    const FleetOrder order{proto::join({divider + 1, arguments.end()}, " "), parallel_calls(parallel),
                           timeout.empty() ? std::nullopt : std::optional(duration_of("--timeout", timeout))};
    using Form = FleetReport::Form;
    const Form form = group ? Form::grouped : json ? Form::json : Form::lines;
    return inventory_flags.has_inventory() ? run_on_inventory(inventory_flags.select(pattern), order, form)
                                           : run_on_held(pattern, order, form);
}

} // namespace client
