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

    [[nodiscard]] int fd() const { return socket_.get(); }

    /// Its name is gone or is another's, so nobody can reach this daemon any more.
    [[nodiscard]] bool vanished() const;

    /// Frees the name for the next daemon, and leaves a lock by which `broker stop --force` can still find
    /// us.
    void give_up_name();
    void close() { socket_.close(); }

private:
    std::string path_;
    proto::Fd socket_;
    proto::Fd lock_;
    struct stat file_{};
    bool inherited_ = false;
};

} // namespace broker
