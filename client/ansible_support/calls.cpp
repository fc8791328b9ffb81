#include "client/ansible_support/calls.hpp"

#include "proto/base/locations.hpp"

namespace client {
namespace {

constexpr std::string_view become_marker = "echo BECOME-SUCCESS-";

/// A key's file is named for its fingerprint, so what is left still tells keys apart.
std::string without_run_folder(const std::string& path) {
    const auto folder = path.rfind("/ansible-local-");
    const auto inside = folder == std::string::npos ? folder : path.find('/', folder + 1);
    return inside == std::string::npos ? path : path.substr(inside + 1);
}

/// Ansible's own agent, and the public half of an `ansible_private_key`, are in a folder that lasts one run.
void name_across_runs(proto::Identity& identity) {
    proto::Identity lasting = identity;
    std::ranges::transform(lasting.key_files, lasting.key_files.begin(), without_run_folder);
    lasting.agent_socket = without_run_folder(lasting.agent_socket);
    identity.lasting_name = lasting == identity ? "" : proto::encode(lasting);
}

/// Empty if the host that was typed so is not the task's.
std::string inventory_name_of(const std::string& typed) {
    const std::string address_and_name = proto::environment("BROKER_ANSIBLE_HOST");
    const bool is_that_host = proto::lower(address_and_name).starts_with(proto::lower(typed) + ' ');
    return is_that_host ? address_and_name.substr(typed.size() + 1) : "";
}

/// Under `become`, the part of a command for the other user's sh begins `echo BECOME-SUCCESS-letters ; `.
std::optional<std::uint32_t> start_of_become(const std::string& command) {
    constexpr std::string_view separator = " ; ";
    const auto start = command.find(become_marker);
    if (start == std::string::npos) {
        return std::nullopt;
    }
    const auto end = command.find_first_not_of("abcdefghijklmnopqrstuvwxyz", start + become_marker.size());
    const bool is_usual = end != std::string::npos && command.compare(end, separator.size(), separator) == 0;
    return is_usual ? std::optional<std::uint32_t>(end + separator.size()) : std::nullopt;
}

} // namespace

void adapt_target_to_ansible(proto::Target& target) {
    name_across_runs(target.host.identity);
    for (proto::Host& jump : target.jumps) {
        name_across_runs(jump.identity);
    }
    target.inventory_name = inventory_name_of(target.host.name);
    // Every target's synchronize comes to the source at once, which should still see one login.
    target.prefers_to_queue = proto::environment("BROKER_ANSIBLE_QUEUE") == "yes";
    // A ProxyCommand's own calls are not the task's.
    std::erase_if(target.environment,
                  [](const std::string& entry) { return entry.starts_with("BROKER_ANSIBLE_"); });
}

void adapt_run_to_ansible(proto::Run& request) {
    const std::string purpose = proto::environment("BROKER_ANSIBLE_PURPOSE");
    request.without_shims = purpose == "without-shims";
    request.held_as = purpose == "worker" ? "worker" : "";
    request.inner_shell_at = start_of_become(request.command);
    // Ansible fails a `become` task whose ssh is silent for its timeout, and would blame sudo for a wait in
    // our queue. A worker has a deadline of its own.
    request.reports_queue = proto::contains(request.command, become_marker) && request.held_as.empty();
    if (proto::contains(request.command, "AnsiballZ_synchronize.py")) {
        request.stall_error =
            proto::cat("broker: synchronize on ", request.target.name_for_people(),
                       " stopped at a prompt from its ssh, which nobody can answer. Run the "
                       "play under `broker with`, which carries the copy.");
    }
}

bool ansibles_copies_are_ours() {
    return proto::environment("ANSIBLE_SFTP_EXECUTABLE").ends_with("/broker-sftp") &&
           proto::environment("ANSIBLE_SCP_EXECUTABLE").ends_with("/broker-scp");
}

} // namespace client
