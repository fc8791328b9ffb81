#include "broker/delegation/rules/shim_set.hpp"

#include "broker/crypto/crypto.hpp"
#include "delegation_scripts.hpp"

#include <unistd.h>

namespace broker {
namespace {

std::string program(std::string_view name, std::string_view text) {
    return proto::cat("write_program ", name, ' ', proto::shell_quote(text), " || return\n");
}

std::string program_if_missing(std::string_view name, std::string_view text) {
    return proto::cat("command -v ", name, " >/dev/null || ", program(name, text));
}

/// Other scripts, as another release has, get another folder. So do those that are open to other users.
ShimSet make_set(const proto::Address& source, std::string programs, std::string key) {
    std::array<char, 256> controller{};
    ::gethostname(controller.data(), controller.size() - 1);
    const std::string identity = proto::cat(controller.data(), ' ', ::geteuid(), ' ', source.text(), programs,
                                            scripts::shim_shell, key.size());
    return {".ssh-broker-" + proto::hex(sha256(identity).substr(0, 8)), std::move(programs), std::move(key)};
}

} // namespace

ShimSet ShimSet::for_rules(const proto::Address& source) {
    return make_set(source,
                    program("ssh", scripts::ssh) + program("rsync", scripts::rsync) +
                        program_if_missing("sshpass", scripts::sshpass),
                    "");
}

ShimSet ShimSet::for_one_copy(const proto::Address& source, std::string key) {
    // The program insists on finding an ssh, which it then never runs.
    return make_set(source,
                    program("run", scripts::copy_run) + program("sshpass", scripts::copy_sshpass) +
                        program("carry", scripts::ssh) + program_if_missing("ssh", "#!/bin/sh\nexit 255"),
                    std::move(key));
}

} // namespace broker
