#include "client/config/ansible_call.hpp"

#include "proto/base/locations.hpp"

namespace client {

Purpose ansible_purpose() {
    const std::string word = proto::environment("BROKER_ANSIBLE_PURPOSE");
    if (word == "without-shims") {
        return Purpose::without_shims;
    }
    return word == "worker" ? Purpose::worker : Purpose::ordinary;
}

bool ansible_prefers_to_queue() {
    return proto::environment("BROKER_ANSIBLE_QUEUE") == "yes";
}

std::string inventory_name_of(const std::string& typed) {
    const std::string address_and_name = proto::environment("BROKER_ANSIBLE_HOST");
    const bool is_that_host = proto::lower(address_and_name).starts_with(proto::lower(typed) + ' ');
    return is_that_host ? address_and_name.substr(typed.size() + 1) : "";
}

bool is_ansible_call_variable(std::string_view entry) {
    return entry.starts_with("BROKER_ANSIBLE_");
}

} // namespace client
