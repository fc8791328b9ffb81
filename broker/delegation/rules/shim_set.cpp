#include "broker/delegation/rules/shim_set.hpp"

#include "broker/crypto/crypto.hpp"
#include "delegation_scripts.hpp"

#include <unistd.h>

namespace broker {
namespace {

std::string program(std::string_view name, std::string_view text) {
    return proto::cat("write_program ", name, ' ', proto::shell_quote(text), " || return\n");
}

} // namespace

/// Other scripts, as another release has, get another folder.
ShimSet ShimSet::for_source(const proto::Address& source) {
    const std::string programs =
        proto::cat(program("ssh", scripts::ssh), program("rsync", scripts::rsync),
                   "command -v sshpass >/dev/null || ", program("sshpass", scripts::sshpass));
    std::array<char, 256> controller{};
    ::gethostname(controller.data(), controller.size() - 1);
    const std::string identity =
        proto::cat(controller.data(), ' ', ::geteuid(), ' ', source.text(), programs, scripts::shim_shell);
    return {".ssh-broker-" + proto::hex(sha256(identity).substr(0, 8)), programs};
}

} // namespace broker
