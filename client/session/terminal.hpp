#pragma once

#include "proto/messages.hpp"

#include <termios.h>

namespace client {

proto::WindowSize window_size(int fd);

/// What a remote terminal must know to behave like the one on `fd`, if that is one.
proto::Terminal describe_terminal(int fd, std::string name);

/// Keeps a terminal in raw mode for as long as it lives. On anything else it does nothing.
class RawMode {
public:
    explicit RawMode(int fd);
    RawMode(const RawMode&) = delete;
    RawMode& operator=(const RawMode&) = delete;
    ~RawMode();

private:
    int fd_;
    std::optional<termios> before_;
};

} // namespace client
