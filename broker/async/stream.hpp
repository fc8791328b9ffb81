#pragma once

#include "broker/async/task.hpp"
#include "proto/base/bytes.hpp"
#include "proto/base/fd.hpp"

namespace broker {

/// A socket or pipe that is read and written in the background. Its user looks at the buffers whenever the
/// callback says that something changed. Destroying it closes the descriptor, and drops unsent bytes.
class Stream {
public:
    /// Reading pauses while `input_limit` bytes are unconsumed.
    Stream(const Executor& executor, proto::Fd fd, std::size_t input_limit = 256 << 10);
    /// Reads one pipe and writes another. With no `output`, `input` is a socket that does both.
    Stream(const Executor& executor, proto::Fd input, proto::Fd output);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

    /// Never called from inside another method of this class.
    void on_change(std::function<void()> callback);

    [[nodiscard]] std::string_view input() const;
    /// Adds what has arrived this moment, without waiting for the background to notice.
    void read_now();
    void consume(std::size_t size);
    /// Consumes input that held a secret.
    void consume_secret(std::size_t size);

    /// No more input will come.
    [[nodiscard]] bool ended() const;
    /// And all of it has been consumed.
    [[nodiscard]] bool drained() const { return ended() && input().empty(); }
    /// The peer is gone altogether, rather than done with sending.
    [[nodiscard]] bool hung_up() const;
    /// The errno that ended input, or 0.
    [[nodiscard]] int error() const;

    /// Queues bytes. All that is written in one turn of the executor leaves in one system call.
    /// The writer watches backlog(), which drops to 0 for good if the peer stops reading.
    void write(std::string_view bytes);
    [[nodiscard]] std::size_t backlog() const;
    /// The backlog, and what the kernel holds that the peer has not acknowledged.
    [[nodiscard]] std::size_t undelivered() const;
    /// Sends now what the socket takes.
    void flush();
    /// Half-closes after the backlog.
    void end_output();

    /// Gives the descriptor back, to move it to another executor.
    proto::Fd release();
    void close();

private:
    class Core;
    std::shared_ptr<Core> core_;
    std::shared_ptr<Core> writer_ = core_; ///< another only for a pair of pipes
};

enum class Readiness : std::uint8_t { readable, writable };

/// Waits for a descriptor that no Stream owns. False if the deadline came first.
Task<bool> await_ready(int fd, Readiness readiness, Time deadline = never);

} // namespace broker
