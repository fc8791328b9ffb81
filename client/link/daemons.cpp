#include "client/link/finishing.hpp"

#include "proto/locations.hpp"
#include "proto/text.hpp"

#include <fcntl.h>

namespace client {

std::optional<pid_t> finishing_daemon() {
    const std::string socket = proto::socket_path();
    if (!proto::check_socket_folder(socket)) {
        return std::nullopt;
    }
    const proto::Fd file(::open(proto::lock_path(socket).c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    struct flock lock{.l_type = F_WRLCK};
    const bool found = ::fcntl(file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid > 0;
    return found ? std::optional(lock.l_pid) : std::nullopt;
}

std::string finishing_note() {
    const auto pid = finishing_daemon();
    return pid ? proto::cat("A stopped daemon (pid ", *pid,
                            ") is finishing its commands.\n`broker stop --force` cuts them.\n")
               : "";
}

} // namespace client
