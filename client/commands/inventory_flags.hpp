#pragma once

#include "client/ansible_support/inventory.hpp"
#include "client/commands/flags.hpp"

namespace client {

/// `--inventory`, and the flags that go to Ansible along with it.
class InventoryFlags {
public:
    /// `help` is that of `--inventory`.
    explicit InventoryFlags(const std::string& help);
    InventoryFlags(const InventoryFlags&) = delete;
    InventoryFlags& operator=(const InventoryFlags&) = delete;

    /// Adds the rows, which point into this.
    void add_to(std::vector<Flag>& rows);

    /// Takes all long flags out of a command line whose other words are ssh's, and parses them by `rows` and
    /// its own. It gives what parse_flags() does.
    std::optional<int> parse_beside_ssh(const std::string& command, const std::string& description,
                                        std::vector<Flag> rows, proto::Strings& arguments);

    /// Takes only its own flags out of a command line, if `--inventory` is among them.
    void take_from(proto::Strings& arguments);

    /// Fails if another of them was given without it.
    [[nodiscard]] bool has_inventory() const;

    [[nodiscard]] InventorySelection select(std::string pattern, proto::Strings ssh_options = {}) const;
    /// `words` are ssh's options and the operands, of which there may be one: the pattern.
    [[nodiscard]] InventorySelection select_among(proto::Strings words, const proto::Strings& operands) const;

private:
    [[nodiscard]] proto::Strings words_for_ansible() const;

    std::vector<AnsibleFlag> flags_; ///< `--inventory` is first
};

} // namespace client
