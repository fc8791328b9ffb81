#include "client/config/tool_settings.hpp"

#include "client/config/rsync_syntax.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

namespace client {

void set_variables(const Variables& variables) {
    for (const auto& [name, value] : variables) {
        ::setenv(name.c_str(), value.c_str(), 1);
    }
}

std::string tool_folder() {
    return beside_us("../libexec/ssh-broker");
}

Variables tool_variables() {
    // Not GIT_SSH_COMMAND, which would override a repository's own `ssh -i KEY`. PATH covers that.
    Variables all{{"GIT_SSH", tool_folder() + "/ssh"}};
    // Likewise, the user's own RSYNC_RSH keeps its options.
    if (proto::environment("RSYNC_RSH").empty()) {
        all.emplace_back("RSYNC_RSH", quote_for_rsync(beside_us("broker-ssh")));
    }
    return all;
}

void point_tools_at_broker() {
    set_variables(tool_variables());
    const std::string path = proto::environment("PATH");
    ::setenv("PATH", proto::cat(tool_folder(), ':', path.empty() ? "/usr/bin:/bin" : path).c_str(), 1);
}

} // namespace client
