#include "client/transfer/sftp_batch.hpp"

#include "client/system/io.hpp"
#include "client/system/process.hpp"

#include <fcntl.h>
#include <poll.h>

namespace client::sftp {
namespace {

/// Far longer than any line that we would run ourselves.
constexpr std::size_t chunk_bytes = 16 << 10;

} // namespace

Batch::Batch(const std::string& path) {
    if (path != "-") {
        file_ = proto::Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
        if (!file_) {
            proto::fail_errno("cannot open ", path);
        }
    }
}

bool Batch::read_more() {
    std::array<char, chunk_bytes> buffer;
    const std::size_t count = ended_ ? 0 : read_some(fd(), buffer.data(), buffer.size());
    unread_.append(buffer.data(), count);
    ended_ = count == 0;
    return !ended_;
}

std::optional<std::string> Batch::peek() {
    while (!proto::has(unread_, '\n') && unread_.size() < chunk_bytes && read_more()) {
    }
    return unread_.empty() ? std::nullopt : std::optional(unread_.substr(0, unread_.find('\n')));
}

void Batch::advance() {
    const auto end = unread_.find('\n');
    unread_.erase(0, end == std::string::npos ? end : end + 1);
}

/// Ends as soon as the reader has, so that it never holds the caller's pipes for longer.
int Batch::feed(int pipe) {
    point_at_null(STDOUT_FILENO);
    point_at_null(STDERR_FILENO);
    while (write_all(pipe, std::exchange(unread_, "")) && !ended_) {
        std::array<pollfd, 2> wanted{{{fd(), POLLIN, 0}, {pipe, 0, 0}}};
        if (proto::os::poll(wanted, -1) < 0 || wanted[1].revents != 0) {
            break;
        }
        read_more();
    }
    return 0;
}

std::string Batch::pass_on() {
    auto ends = proto::os::make_pipe();
    fork_to([&] {
        ends.first.close();
        return feed(ends.second.get());
    });
    if (!file_) {
        ::dup2(ends.first.get(), STDIN_FILENO);
        return "-";
    }
    // Stdin stays the caller's, for the batch's `!` commands.
    return proto::cat("/dev/fd/", ::dup(ends.first.get()));
}

} // namespace client::sftp
