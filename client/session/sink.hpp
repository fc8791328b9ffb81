#pragma once

#include "proto/base/bytes.hpp"
#include "proto/base/fd.hpp"

#include <poll.h>

namespace client {

/// Writes to the caller's stdout or stderr without blocking, whatever kind it is.
///
/// It never sets O_NONBLOCK there: the flag would be shared with every other process that holds the
/// descriptor, and stay set if we were killed.
class Sink {
public:
    explicit Sink(int fd) : fd_(fd) {}

    /// Writes what it can now, and keeps the rest. The channel's window bounds that.
    void write(std::string_view bytes);
    void resume();

    [[nodiscard]] pollfd interest() const { return {pending_.empty() ? -1 : fd_, POLLOUT, 0}; }
    [[nodiscard]] bool drained() const { return pending_.empty(); }

    /// The errno after which everything is dropped, or 0.
    [[nodiscard]] int error() const { return error_; }

    /// Output was dropped although its reader had not left, as on a full disk.
    [[nodiscard]] bool lost_data() const;

    /// How much was written or dropped since the last call.
    std::size_t take_progress() { return std::exchange(progress_, 0); }

    /// Lets the reader see the end, although we go on running.
    void close();

private:
    enum class Kind : std::uint8_t { unknown, never_blocks, socket, pipe, cautious };

    std::size_t write_some(std::string_view bytes);
    ssize_t attempt(std::string_view bytes);
    void reopen_pipe();

    int fd_;
    Kind kind_ = Kind::unknown;
    proto::Fd reopened_;
    proto::ByteQueue pending_;
    std::size_t progress_ = 0;
    int error_ = 0;
};

/// Lets a pipe hold more, which saves most of the wake-ups in a bulk transfer. Harmless on anything else.
void widen_pipe(int fd);

} // namespace client
