#include "broker/async/stream.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

namespace broker {

using Descriptor = boost::asio::posix::stream_descriptor;

namespace {
constexpr std::size_t read_bytes = 256 << 10;
}

/// Outlives its Stream for as long as a wait is pending.
class Stream::Core : public std::enable_shared_from_this<Core> {
public:
    Core(const Executor& executor, proto::Fd fd, std::size_t limit)
        : descriptor(executor), input_limit(limit) {
        ::fcntl(fd.get(), F_SETFL, O_NONBLOCK);
        descriptor.assign(fd.get());
        static_cast<void>(fd.release());
    }

    void await_input() {
        if (reading || ended || input.size() >= input_limit || !descriptor.is_open()) {
            return;
        }
        reading = true;
        descriptor.async_wait(Descriptor::wait_read, [self = shared_from_this()](boost::system::error_code) {
            self->reading = false;
            if (self->descriptor.is_open()) {
                self->read();
                self->notify();
                self->await_input();
            }
        });
    }

    void read() {
        const auto count = ::read(descriptor.native_handle(), input.prepare(read_bytes), read_bytes);
        const int number = count < 0 ? errno : 0;
        input.commit(count > 0 ? static_cast<std::size_t>(count) : 0);
        if (count <= 0 && number != EAGAIN && number != EINTR) {
            pollfd state{descriptor.native_handle(), 0, 0};
            ended = true;
            error = number;
            hung_up = hung_up || ::poll(&state, 1, 0) > 0;
        }
    }

    void schedule_output() {
        if (!std::exchange(writing, true)) {
            post(descriptor.get_executor(), [self = shared_from_this()] { self->continue_output(); });
        }
    }

    void send() {
        if (!descriptor.is_open()) {
            return;
        }
        if (!output.empty()) {
            const auto count = ::write(descriptor.native_handle(), output.view().data(), output.size());
            if (count < 0 && errno != EAGAIN && errno != EINTR) {
                hung_up = true;
                output.clear();
            }
            output.consume(count > 0 ? static_cast<std::size_t>(count) : 0);
        }
        if (output.empty() && output_ending) {
            ::shutdown(descriptor.native_handle(), SHUT_WR);
        }
    }

    proto::Fd release() {
        callback = nullptr;
        ended = hung_up = true;
        output.clear();
        return proto::Fd(descriptor.is_open() ? descriptor.release() : -1);
    }

    Descriptor descriptor;
    std::size_t input_limit;
    proto::ByteQueue input;
    proto::ByteQueue output;
    std::function<void()> callback;
    int error = 0;
    bool reading = false;
    bool writing = false;
    bool ended = false;
    bool hung_up = false;
    bool output_ending = false;

private:
    void continue_output() {
        send();
        writing = !output.empty() && descriptor.is_open();
        if (writing) {
            descriptor.async_wait(
                Descriptor::wait_write,
                [self = shared_from_this()](boost::system::error_code) { self->continue_output(); });
        }
        notify();
    }

    void notify() const {
        // A copy, as the callback may replace itself.
        if (const auto current = callback) {
            current();
        }
    }
};

Stream::Stream(const Executor& executor, proto::Fd fd, std::size_t input_limit)
    : core_(std::make_shared<Core>(executor, std::move(fd), input_limit)) {
    core_->await_input();
}

Stream::Stream(const Executor& executor, proto::Fd input, proto::Fd output)
    : Stream(executor, std::move(input)) {
    if (output) {
        writer_ = std::make_shared<Core>(executor, std::move(output), 0);
    }
}

Stream::~Stream() {
    close();
}

void Stream::on_change(std::function<void()> callback) {
    writer_->callback = callback;
    core_->callback = std::move(callback);
}

std::string_view Stream::input() const {
    return core_->input.view();
}

void Stream::read_now() {
    if (!core_->ended) {
        core_->read();
    }
}

void Stream::consume(std::size_t size) {
    core_->input.consume(size);
    core_->await_input();
}

void Stream::consume_secret(std::size_t size) {
    core_->input.wipe(size);
    consume(size);
}

bool Stream::ended() const {
    return core_->ended;
}

bool Stream::hung_up() const {
    return core_->hung_up;
}

int Stream::error() const {
    return core_->error;
}

void Stream::write(std::string_view bytes) {
    if (!writer_->hung_up && !bytes.empty()) {
        writer_->output.append(bytes);
        writer_->schedule_output();
    }
}

std::size_t Stream::backlog() const {
    return writer_->output.size();
}

std::size_t Stream::undelivered() const {
    return backlog() + proto::os::unacknowledged_bytes(writer_->descriptor.native_handle());
}

void Stream::flush() {
    writer_->send();
}

void Stream::end_output() {
    if (!std::exchange(writer_->output_ending, true)) {
        writer_->schedule_output();
    }
}

proto::Fd Stream::release() {
    return core_->release();
}

void Stream::close() {
    core_->release();
    writer_->release();
}

Task<bool> await_ready(int fd, Readiness readiness, Time deadline) {
    Condition ready;
    Descriptor borrowed(co_await boost::asio::this_coro::executor, fd);
    const AtExit give_back([&] { borrowed.release(); });
    borrowed.async_wait(readiness == Readiness::readable ? Descriptor::wait_read : Descriptor::wait_write,
                        [wake = ready.waker()](boost::system::error_code) { wake(); });
    co_return co_await ready.wait(deadline);
}

} // namespace broker
