#include "client/commands/inventory_flags.hpp"

#include "proto/base/failure.hpp"

#include <filesystem>

namespace client {
namespace {

using proto::Strings;

bool looks_like_inventory(const std::filesystem::path& path) {
    const Strings names{"hosts", "inventory"};
    const Strings extensions{".yml", ".yaml", ".ini", ".json", ".toml"};
    std::error_code unknown;
    return proto::has(names, path.filename()) ||
           proto::has(extensions, proto::lower(path.extension().string())) || path.string().ends_with(',') ||
           std::filesystem::is_directory(path, unknown);
}

/// Ansible's users type `-i` by habit.
void refuse_inventory_as_key(const Strings& words) {
    for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
        if (*word == "-i" && word + 1 != words.end() && looks_like_inventory(word[1])) {
            proto::fail("-i names a key file, as in ssh; for an inventory, write --inventory ", word[1]);
        }
    }
}

} // namespace

InventoryFlags::InventoryFlags(const std::string& help) : flags_(ansible_flags(help)) {}

void InventoryFlags::add_to(std::vector<Flag>& rows) {
    for (AnsibleFlag& flag : flags_) {
        if (flag.value_name.empty()) {
            rows.push_back({flag.name, &flag.is_given, flag.help});
        } else {
            rows.push_back({flag.name, &flag.values, flag.help, flag.value_name});
        }
    }
}

std::optional<int> InventoryFlags::parse_beside_ssh(const std::string& command,
                                                    const std::string& description, std::vector<Flag> rows,
                                                    Strings& arguments) {
    add_to(rows);
    Strings with_value;
    for (const Flag& row : rows) {
        if (!row.value_name.empty()) {
            with_value.push_back(row.names);
        }
    }
    const auto status = parse_flags(command, description, rows, take_long_flags(arguments, with_value));
    if (!status) {
        refuse_inventory_as_key(arguments);
    }
    return status;
}

void InventoryFlags::take_from(Strings& arguments) {
    Strings rest;
    auto word = arguments.begin();
    for (; word != arguments.end() && *word != "--"; ++word) {
        const std::size_t equals = word->find('=');
        const auto flag = std::ranges::find(flags_, word->substr(0, equals), &AnsibleFlag::name);
        if (flag == flags_.end()) {
            rest.push_back(*word);
        } else if (flag->value_name.empty()) {
            flag->is_given = true;
        } else if (equals != std::string::npos) {
            flag->values.push_back(word->substr(equals + 1));
        } else if (word + 1 != arguments.end()) {
            flag->values.push_back(*++word);
        } else {
            proto::fail(flag->name, " needs a value");
        }
    }
    if (!flags_.front().values.empty()) {
        rest.insert(rest.end(), word, arguments.end());
        arguments = rest;
    } else {
        std::ranges::for_each(flags_, [](AnsibleFlag& flag) { flag = {flag.name, flag.value_name}; });
    }
}

Strings InventoryFlags::words_for_ansible() const {
    Strings words;
    for (const AnsibleFlag& flag : flags_) {
        if (flag.is_given) {
            words.push_back(flag.name);
        }
        for (const std::string& value : flag.values) {
            words.push_back(proto::cat(flag.name, '=', value));
        }
    }
    return words;
}

bool InventoryFlags::has_inventory() const {
    const bool is_given = !flags_.front().values.empty();
    if (const Strings words = words_for_ansible(); !is_given && !words.empty()) {
        proto::fail(words.front().substr(0, words.front().find('=')), " needs --inventory");
    }
    return is_given;
}

InventorySelection InventoryFlags::select(std::string pattern, Strings ssh_options) const {
    return {std::move(pattern), words_for_ansible(), std::move(ssh_options)};
}

InventorySelection InventoryFlags::select_among(Strings words, const Strings& operands) const {
    if (operands.size() > 1) {
        proto::fail("--inventory takes one pattern; join several with commas");
    }
    if (!operands.empty()) {
        words.erase(std::prev(std::find(words.rbegin(), words.rend(), operands.front()).base()));
    }
    std::erase(words, "--");
    return select(operands.empty() ? "all" : operands.front(), std::move(words));
}

} // namespace client
