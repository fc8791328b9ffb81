#include "client/system/io.hpp"

#include <array>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

namespace client {
namespace {

/// After a failed call: whether to make it again.
bool wait_and_retry(int fd, short events) {
    pollfd wanted{fd, events, 0};
    return errno == EINTR || (errno == EAGAIN && (proto::os::poll({&wanted, 1}, -1) >= 0 || errno == EINTR));
}

} // namespace

bool write_all(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
        const auto count = ::write(fd, bytes.data(), bytes.size());
        if (count < 0 && !wait_and_retry(fd, POLLOUT)) {
            return false;
        }
        bytes.remove_prefix(count > 0 ? static_cast<std::size_t>(count) : 0);
    }
    return true;
}

bool await_input(int fd, std::chrono::milliseconds timeout) {
    pollfd wanted{fd, POLLIN, 0};
    return proto::os::poll({&wanted, 1},
                           static_cast<int>(std::min<std::int64_t>(timeout.count(), INT32_MAX))) != 0;
}

std::size_t read_some(int fd, char* buffer, std::size_t size) {
    while (true) {
        const auto count = ::read(fd, buffer, size);
        if (count >= 0 || !wait_and_retry(fd, POLLIN)) {
            return count > 0 ? static_cast<std::size_t>(count) : 0;
        }
    }
}

std::string read_all(int fd, std::size_t max_bytes, std::string_view what) {
    std::string text;
    std::array<char, 8192> buffer{};
    while (const std::size_t count = read_some(fd, buffer.data(), buffer.size())) {
        text.append(buffer.data(), count);
        if (text.size() > max_bytes) {
            proto::fail(what, " is over the limit of ", max_bytes, " bytes");
        }
    }
    return text;
}

void fill_standard_descriptors() {
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(fd, F_GETFD) < 0) {
            point_at_null(fd);
        }
    }
}

void point_at_null(int fd) {
    if (const int null = ::open("/dev/null", O_RDWR); null != fd) {
        ::dup2(null, fd);
        ::close(null);
    }
}

std::size_t columns_of(int fd) {
    winsize size{};
    return ::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

SignalReader::SignalReader(std::initializer_list<int> numbers) {
    std::vector<int> watched(numbers);
    std::erase_if(watched, [](int number) {
        struct sigaction action{};
        return ::sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN;
    });
    watch_ = proto::os::watch_signals(watched);
}

SignalReader::~SignalReader() {
    watch_.undo();
}

int SignalReader::take() const {
    return proto::os::take_signal(fd());
}

} // namespace client
