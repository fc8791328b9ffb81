#include "client/ansible_support/calls.hpp"

#include "client/system/io.hpp"
#include "proto/base/locations.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

namespace client {
namespace {

constexpr std::string_view become_marker = "echo BECOME-SUCCESS-";
constexpr std::string_view route_keywords = "ProxyJump ProxyCommand ProxyUseFdpass HostName HostKeyAlias "
                                            "BindAddress AddressFamily User Port IdentityFile "
                                            "CertificateFile IdentityAgent IdentitiesOnly Ciphers MACs "
                                            "KexAlgorithms HostKeyAlgorithms PubkeyAcceptedAlgorithms";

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

bool is_marked() {
    return !proto::environment("BROKER_ANSIBLE_HOST").empty();
}

/// synchronize gives its ssh little of the way to a host, and the plugin the rest: Ansible's own arguments
/// for it, after the address that rsync will name.
void take_route_of_tasks(CommandLine& line) {
    const auto route = nlohmann::json::parse(proto::environment("BROKER_ANSIBLE_ROUTE"), nullptr, false);
    Given& given = line.given;
    const bool has_own_way =
        given.config_file || given.options.is_set("ProxyJump") || given.options.is_set("ProxyCommand");
    if (!route.is_array() || has_own_way || !line.address || route.at(0) != line.address->host) {
        return;
    }
    const CommandLine tasks = CommandLine::parse(proto::Strings(route.begin() + 1, route.end()));
    given.config_file = tasks.given.config_file;
    for (const std::string& keyword : proto::split(route_keywords, " ")) {
        if (!given.options.is_set(keyword) && (keyword != "User" || line.address->user.empty())) {
            given.options.copy(tasks.given.options, keyword);
        }
    }
    line.address->host = tasks.address.value_or(*line.address).host;
}

/// Under `broker rsync --inventory`, gives the name that it has replaced; see
/// InventoryHost::lend_to_children.
std::string take_named_host(CommandLine& line) {
    const auto host = nlohmann::json::parse(proto::environment("BROKER_ANSIBLE_NAMED_HOST"), nullptr, false);
    if (!host.is_object() || !line.address || host.at("name") != line.address->host) {
        return "";
    }
    proto::Strings words = host.at("ssh");
    words.insert(words.end(), line.command.begin(), line.command.end());
    line = CommandLine::parse(words);
    return host.at("name");
}

void adapt_target(proto::Target& target, bool is_ansibles) {
    name_across_runs(target.host.identity);
    for (proto::Host& jump : target.jumps) {
        name_across_runs(jump.identity);
    }
    target.inventory_name = inventory_name_of(target.host.name);
    // Every target's synchronize comes to the source at once, which should still see one login.
    target.prefers_to_queue = proto::environment("BROKER_ANSIBLE_QUEUE") == "yes";
    // From 2.19, Ansible is its own askpass.
    target.brings_password =
        target.brings_password || !proto::environment("_ANSIBLE_SSH_ASKPASS_SHM").empty();
    // IdentitiesOnly is a habit of projects, where for ssh-copy-id it is a question about one key.
    target.host.authentication.own_key_only = target.host.authentication.own_key_only && !is_ansibles;
    // A ProxyCommand's own calls are not the task's.
    std::erase_if(target.environment, [](const std::string& entry) {
        return entry.starts_with("BROKER_ANSIBLE_") || entry.starts_with("_ANSIBLE_SSH_ASKPASS_SHM=");
    });
}

void adapt_run(proto::Run& request, bool is_ansibles) {
    request.wants_current_login = is_ansibles;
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

} // namespace

void adapt_to_ansible(CommandLine& line) {
    if (const std::string name = take_named_host(line); !name.empty()) {
        line.given.adapt = [name](proto::Target& target) {
            adapt_target(target, true);
            target.inventory_name = name;
        };
        line.given.copies_need_master = false;
        return;
    }
    take_route_of_tasks(line);
    Given& given = line.given;
    const bool looks_like_ansibles =
        given.options.is_set("ConnectTimeout") && given.command.starts_with("/bin/sh -c '");
    const bool is_ansibles =
        is_marked() || looks_like_ansibles || !proto::environment("BROKER_ANSIBLE_ROUTE").empty();
    given.adapt = [=](proto::Target& target) { adapt_target(target, is_ansibles); };
    given.adapt_run = [=](proto::Run& request) { adapt_run(request, is_ansibles); };
    given.copies_need_master = proto::environment("BROKER_ANSIBLE_ALL_OURS") != "yes";
}

void adapt_target_to_ansible(proto::Target& target) {
    adapt_target(target, true);
}

bool describe_call_if_asked(const proto::Strings& arguments) {
    if (proto::environment("BROKER_ANSIBLE_PURPOSE") != "describe") {
        return false;
    }
    const nlohmann::json call{{"arguments", arguments},
                              {"agent", proto::environment("SSH_AUTH_SOCK")},
                              {"folder", std::filesystem::current_path()}};
    print("\nssh-broker-call ", call.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace), '\n');
    return true;
}

std::string advice_for_play(const proto::Failure& failure, const std::string& inventory_name) {
    using Kind = proto::Hint::Kind;
    if (failure.hint().kind != Kind::check_host_key || inventory_name.empty()) {
        return failure.what();
    }
    return proto::cat(failure.reason(), "; to see the key and accept it, run: broker login --inventory FILE ",
                      proto::shell_quote(inventory_name));
}

std::string explain_to_ansible(const proto::Failure& failure) {
    const std::string address_and_name = proto::environment("BROKER_ANSIBLE_HOST");
    return advice_for_play(failure, address_and_name.substr(address_and_name.find(' ') + 1));
}

bool plugin_reads_errors() {
    return is_marked();
}

} // namespace client
