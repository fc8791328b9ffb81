#include "client/inventory/inventory.hpp"

#include "client/config/tool_settings.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"

#include <cstdio>
#include <fcntl.h>

namespace client {
namespace {

constexpr std::size_t max_description_bytes = 64 << 20;
constexpr int some_hosts_failed = 2;

/// Our action reports every host as skipped, so all else is an error.
std::string errors_in(const std::string& output) {
    proto::Strings lines = proto::split(output, "\n");
    std::erase_if(lines, [](const std::string& line) { return line.ends_with("| SKIPPED"); });
    return proto::join(lines, "\n");
}

} // namespace

Inventory read_inventory(const std::string& pattern, const proto::Strings& flags) {
    proto::Strings command{stock_program("ansible"), "--module-name=ssh_broker_describe"};
    command.insert(command.end(), flags.begin(), flags.end());
    command.insert(command.end(), {"--", pattern});
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> output(std::tmpfile(), &std::fclose);
    if (!output) {
        proto::fail_errno("cannot make a temporary file");
    }
    auto pipe = proto::os::make_pipe();
    const pid_t ansible = fork_to([&]() -> int {
        ::fcntl(pipe.second.get(), F_SETFD, 0);
        ::dup2(::fileno(output.get()), STDOUT_FILENO);
        ::setenv("BROKER_ANSIBLE_PIPE", proto::cat(pipe.second.get()).c_str(), 1);
        ::setenv("ANSIBLE_ACTION_PLUGINS", plugin_folder("action").c_str(), 1);
        ::setenv("ANSIBLE_LOAD_CALLBACK_PLUGINS", "False", 1);
        ::setenv("ANSIBLE_STRATEGY", "linear", 1);
        ::setenv("ANSIBLE_NOCOLOR", "True", 1);
        ::setenv("ANSIBLE_FORCE_COLOR", "False", 1);
        exec(command);
    });
    pipe.second.close();
    const std::string descriptions = read_all(pipe.first.get(), max_description_bytes, "the inventory");
    const int status = wait_for(ansible);

    Inventory inventory;
    for (const std::string& line : proto::split(descriptions, "\n")) {
        inventory.hosts.push_back(InventoryHost::parse(line));
    }
    std::ranges::sort(inventory.hosts, {}, &InventoryHost::name);
    if (status == some_hosts_failed) {
        ::lseek(::fileno(output.get()), 0, SEEK_SET);
        inventory.errors =
            errors_in(read_all(::fileno(output.get()), max_description_bytes, "Ansible's output"));
    } else if (status != 0) {
        proto::fail("ansible could not read the inventory, and ended with status ", status);
    }
    return inventory;
}

} // namespace client
