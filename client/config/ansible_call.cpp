#include "client/config/ansible_call.hpp"

#include "proto/base/locations.hpp"
#include "proto/codec.hpp"

namespace client {
namespace {

/// A key's file is named for its fingerprint, so what is left still tells keys apart.
std::string without_run_folder(const std::string& path) {
    const auto folder = path.rfind("/ansible-local-");
    const auto inside = folder == std::string::npos ? folder : path.find('/', folder + 1);
    return inside == std::string::npos ? path : path.substr(inside + 1);
}

} // namespace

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

std::string name_across_ansible_runs(const proto::Identity& identity) {
    proto::Identity lasting = identity;
    std::ranges::transform(lasting.key_files, lasting.key_files.begin(), without_run_folder);
    lasting.agent_socket = without_run_folder(lasting.agent_socket);
    return lasting == identity ? "" : proto::encode(lasting);
}

bool is_ansible_call_variable(std::string_view entry) {
    return entry.starts_with("BROKER_ANSIBLE_");
}

} // namespace client
