#include "client/session/sink.hpp"

#include "client/system/io.hpp"
#include "proto/base/os.hpp"

#include <climits>
#include <sys/socket.h>
#include <sys/stat.h>

namespace client {
namespace {

constexpr int wide_pipe_bytes = 256 << 10;
constexpr std::size_t bulk_bytes = 32 << 10;

} // namespace

void widen_pipe(int fd) {
    proto::os::widen_pipe(fd, wide_pipe_bytes);
}

/// Opening a pipe anew gives flags of our own.
void Sink::reopen_pipe() {
    reopened_ = proto::os::reopen_pipe(fd_);
    kind_ = reopened_ ? Kind::never_blocks : Kind::cautious;
    widen_pipe(fd_);
}

ssize_t Sink::attempt(std::string_view bytes) {
    if (struct stat info{}; kind_ == Kind::unknown && ::fstat(fd_, &info) == 0) {
        kind_ = S_ISSOCK(info.st_mode)   ? Kind::socket
                : S_ISFIFO(info.st_mode) ? Kind::pipe
                : ::isatty(fd_) != 0     ? Kind::cautious
                                         : Kind::never_blocks;
    }
    if (kind_ == Kind::pipe && bytes.size() >= bulk_bytes) {
        reopen_pipe();
    }
    if (kind_ == Kind::socket) {
        return ::send(fd_, bytes.data(), bytes.size(), MSG_DONTWAIT);
    }
    if (kind_ == Kind::never_blocks) {
        return ::write(reopened_ ? reopened_.get() : fd_, bytes.data(), bytes.size());
    }
    // A writable pipe takes PIPE_BUF bytes without blocking.
    pollfd writable{fd_, POLLOUT, 0};
    return proto::os::poll({&writable, 1}, 0) == 1
               ? ::write(fd_, bytes.data(), std::min<std::size_t>(bytes.size(), PIPE_BUF))
               : 0;
}

std::size_t Sink::write_some(std::string_view bytes) {
    std::size_t done = 0;
    while (done < bytes.size() && error_ == 0) {
        const ssize_t count = attempt(bytes.substr(done));
        if (count <= 0) {
            error_ = count < 0 && errno != EAGAIN && errno != EINTR ? errno : 0;
            break;
        }
        done += static_cast<std::size_t>(count);
    }
    done = error_ != 0 ? bytes.size() : done;
    progress_ += done;
    return done;
}

void Sink::write(std::string_view bytes) {
    pending_.append(bytes.substr(pending_.empty() ? write_some(bytes) : 0));
}

void Sink::resume() {
    pending_.consume(write_some(pending_.view()));
}

bool Sink::lost_data() const {
    const bool terminal_hung_up = error_ == EIO && kind_ == Kind::cautious;
    return error_ != 0 && error_ != EPIPE && error_ != ECONNRESET && error_ != EBADF && !terminal_hung_up;
}

void Sink::close() {
    // A socket may be our stdin too, so closing one descriptor would not end it. One that is only our
    // stdout may be shared with processes that still write to it.
    if (struct stat out{}, in{}; ::fstat(fd_, &out) == 0 && S_ISSOCK(out.st_mode) &&
                                 ::fstat(STDIN_FILENO, &in) == 0 && in.st_ino == out.st_ino) {
        if (struct stat errors{}; ::fstat(STDERR_FILENO, &errors) == 0 && errors.st_ino != out.st_ino) {
            ::shutdown(fd_, SHUT_WR);
        }
    }
    reopened_.close();
    point_at_null(fd_);
}

} // namespace client
