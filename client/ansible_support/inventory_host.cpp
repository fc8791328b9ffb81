#include "client/ansible_support/inventory_host.hpp"

#include "client/ansible_support/calls.hpp"
#include "client/config/command_line.hpp"

#include <nlohmann/json.hpp>

namespace client {

InventoryHost InventoryHost::parse(std::string_view json) {
    try {
        const auto host = nlohmann::json::parse(json);
        return {host.at("name"), host.at("ssh"), host.at("password"), host.at("prompt"), host.at("agent")};
    } catch (const nlohmann::json::exception&) {
        // The library's message could quote the password.
        proto::fail("the Ansible plugin's description of a host cannot be read");
    }
}

Destination InventoryHost::destination() const {
    const auto line = CommandLine::parse(ssh);
    if (!line.address) {
        proto::fail(name, " has no address");
    }
    ::setenv("SSH_AUTH_SOCK", agent.c_str(), 1);
    return {line.given, *line.address};
}

proto::Target InventoryHost::target() const {
    proto::Target result = destination().target();
    adapt_target_to_ansible(result);
    result.inventory_name = name;
    result.brings_password = !password.empty() && !result.host.authentication.batch_mode;
    return result;
}

void InventoryHost::lend_to_children() const {
    const nlohmann::json host{{"name", name}, {"ssh", ssh}};
    ::setenv("BROKER_ANSIBLE_NAMED_HOST", host.dump().c_str(), 1);
    ::setenv("SSH_AUTH_SOCK", agent.c_str(), 1);
}

std::optional<std::string> InventoryHost::answer(const proto::Prompt& question) const {
    const bool fits = !question.for_jump_host && !question.repeated &&
                      question.kind != proto::Prompt::Kind::confirmation &&
                      proto::contains(question.text, prompt);
    return fits && !password.empty() ? std::optional(password) : std::nullopt;
}

} // namespace client
