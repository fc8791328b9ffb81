#include "client/link/start.hpp"

#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

#include <fcntl.h>
#include <sys/file.h>

namespace client {

proto::Fd start_daemon(const std::string& socket) {
    proto::make_socket_folder(socket);
    const proto::Fd lock(
        ::open(proto::lock_path(socket).c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!lock || ::flock(lock.get(), LOCK_EX) != 0) {
        proto::fail_errno("cannot lock ", proto::lock_path(socket));
    }
    if (proto::Fd connected = proto::os::connect_unix(socket)) {
        return connected;
    }
    auto pipe = proto::os::make_pipe();
    const std::string settings = proto::settings_path();
    run_detached({beside_us("brokerd"), "--detach"}, pipe.second.get(), STDERR_FILENO, [&] {
        ::setenv("BROKER_SOCKET", socket.c_str(), 1);
        ::setenv("BROKER_CONFIG", settings.c_str(), 1);
    });
    pipe.second.close();
    const std::string complaint = read_all(pipe.first.get(), 1 << 16, "the daemon's complaint");
    proto::Fd connected = proto::os::connect_unix(socket);
    if (!connected) {
        proto::fail(complaint.empty() ? "the daemon did not start; see " + proto::log_path(socket)
                                      : proto::trim(complaint));
    }
    return connected;
}

} // namespace client
