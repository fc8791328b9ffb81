#pragma once

#include "client/link/conversation.hpp"

namespace client {

/// A host as our Ansible plugin describes it (client/ansible/ssh_broker/hosts.py).
struct InventoryHost {
    std::string name;
    proto::Strings ssh; ///< the options that Ansible would give, and the address
    std::string password;
    std::string prompt; ///< the text in a prompt that the password answers
    std::string agent;  ///< SSH_AUTH_SOCK inside Ansible, which may run an agent of its own

    /// Fails if it is not such a JSON object.
    static InventoryHost parse(std::string_view json);

    /// Reads ssh_config, after setting SSH_AUTH_SOCK to `agent`. Fails as Destination does.
    [[nodiscard]] Destination destination() const;
    [[nodiscard]] proto::Target target() const;

    /// Has each broker-ssh that this process starts reach the host so, when it is called by its name.
    void lend_to_children() const;

    /// The password, if Ansible would give it to this prompt.
    [[nodiscard]] std::optional<std::string> answer(const proto::Prompt& question) const;
};

} // namespace client
