#include "broker/daemon/listener.hpp"

#include "proto/base/failure.hpp"
#include "proto/base/locations.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

namespace broker {
namespace {

constexpr int first_inherited_fd = 3;

bool is_socket_activated() {
    return proto::environment("LISTEN_PID") == proto::cat(::getpid()) &&
           proto::environment("LISTEN_FDS") == "1";
}

proto::Fd claim(const std::string& path) {
    const proto::Fd folder(
        ::open(path.substr(0, path.rfind('/') + 1).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    ::flock(folder.get(), LOCK_EX);
    if (struct stat old{}; ::lstat(path.c_str(), &old) == 0) {
        if (!S_ISSOCK(old.st_mode) && old.st_size != 0) {
            proto::fail(path, " is in the way of the socket, and is not one");
        }
        if (proto::os::connect_unix(path, proto::os::Blocking::no) || errno == EAGAIN) {
            proto::fail("a daemon is already listening at ", path);
        }
        ::unlink(path.c_str());
    }
    proto::Fd socket = proto::os::listen_unix(path, 0600);
    if (!socket) {
        proto::fail_errno("cannot listen at ", path);
    }
    return socket;
}

} // namespace

Listener::Listener(std::string path) : path_(std::move(path)), is_systemds_(is_socket_activated()) {
    proto::make_socket_folder(path_);
    take(is_systemds_ ? proto::Fd(first_inherited_fd) : claim(path_));
}

Listener::Listener(std::string path, proto::Fd socket) : path_(std::move(path)) {
    take(std::move(socket));
}

void Listener::take(proto::Fd socket) {
    socket_ = std::move(socket);
    ::fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
    ::fcntl(socket_.get(), F_SETFD, FD_CLOEXEC);
    if (::stat(path_.c_str(), &file_) != 0) {
        proto::fail_errno("the socket is not at ", path_);
    }
}

bool Listener::vanished() const {
    struct stat now{};
    return ::stat(path_.c_str(), &now) != 0 ? errno == ENOENT || errno == ENOTDIR
                                            : now.st_ino != file_.st_ino || now.st_dev != file_.st_dev;
}

void Listener::remove_name() const {
    if (socket_ && !is_systemds_ && !vanished()) {
        ::unlink(path_.c_str());
    }
}

} // namespace broker
