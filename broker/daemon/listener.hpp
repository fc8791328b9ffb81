#pragma once

#include "proto/base/fd.hpp"

#include <string>
#include <sys/stat.h>

namespace broker {

/// The daemon's socket, and its name in the file system.
class Listener {
public:
    /// Takes over from a dead daemon's socket, but never from a live one. Uses systemd's socket if given one.
    explicit Listener(std::string path);
    /// With the socket of the daemon that this one succeeds.
    Listener(std::string path, proto::Fd socket);

    [[nodiscard]] int fd() const { return socket_.get(); }

    [[nodiscard]] bool is_systemds() const { return is_systemds_; }

    /// Its name is gone or is another's, so nobody can reach this daemon any more.
    [[nodiscard]] bool vanished() const;

    /// Frees the name for the next daemon.
    void remove_name() const;
    /// After this, remove_name() leaves the name to whoever else has the socket.
    void close() { socket_.close(); }

private:
    void take(proto::Fd socket);

    std::string path_;
    proto::Fd socket_;
    struct stat file_{};
    bool is_systemds_ = false;
};

} // namespace broker
