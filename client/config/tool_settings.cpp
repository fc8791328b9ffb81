#include "client/config/tool_settings.hpp"

#include "client/system/process.hpp"
#include "proto/base/file.hpp"
#include "proto/base/locations.hpp"

#include <fcntl.h>

namespace client {
namespace {

bool is_script(const std::string& path) {
    std::array<char, 2> start{};
    const proto::Fd file = proto::open_file(path, O_RDONLY);
    return ::read(file.get(), start.data(), start.size()) == 2 && start == std::array{'#', '!'};
}

} // namespace

void set_variables(const Variables& variables) {
    for (const auto& [name, value] : variables) {
        ::setenv(name.c_str(), value.c_str(), 1);
    }
}

std::string tool_folder() {
    return beside_us("../libexec/ssh-broker");
}

std::string path_with_tools() {
    const std::string path =
        proto::environment("PATH").empty() ? "/usr/bin:/bin" : proto::environment("PATH");
    std::size_t after_scripts = 0;
    for (std::size_t start = 0, end = 0; end < path.size(); start = end + 1) {
        end = std::min(path.find(':', start), path.size());
        const std::string ssh = path.substr(start, end - start) + "/ssh";
        if (::access(ssh.c_str(), X_OK) == 0) {
            if (!is_script(ssh)) {
                break;
            }
            after_scripts = end;
        }
    }
    return after_scripts == 0
               ? proto::cat(tool_folder(), ':', path)
               : proto::cat(path.substr(0, after_scripts), ':', tool_folder(), path.substr(after_scripts));
}

void point_tools_at_broker() {
    ::setenv("PATH", path_with_tools().c_str(), 1);
}

} // namespace client
