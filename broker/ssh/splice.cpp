#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

constexpr std::size_t batch_bytes = 256 << 10;
constexpr std::size_t max_error_bytes = 16 << 10;

} // namespace

void collect_errors(Channel& channel, std::string* errors) {
    if (errors != nullptr) {
        *errors +=
            channel.errors().view().substr(0, max_error_bytes - std::min(max_error_bytes, errors->size()));
    }
    channel.consumed(channel.errors().size());
    channel.errors().clear();
}

void move_bytes(Channel& channel, Stream& socket, const SpliceMeter& meter) {
    const std::size_t sent = channel.write(socket.input());
    socket.consume(sent);
    const auto received = channel.output().view().substr(0, socket.backlog() < batch_bytes ? batch_bytes : 0);
    socket.write(received);
    channel.drop_output(received.size());
    if (channel.drained()) {
        socket.end_output();
    }
    meter(sent, received.size());
}

Task<> splice(Channel& channel, Stream& socket, const SpliceMeter& meter) {
    Condition changed;
    channel.on_change(changed.waker());
    socket.on_change(changed.waker());
    while (true) {
        move_bytes(channel, socket, meter);
        collect_errors(channel, nullptr);
        if (socket.drained()) {
            channel.write_eof();
        }
        const bool sent_all = socket.drained() || channel.gone();
        const bool received_all = socket.hung_up() || (channel.drained() && socket.backlog() == 0);
        if (sent_all && received_all) {
            co_return;
        }
        co_await changed.wait();
    }
}

Task<bool> await_open(Channel& channel, Time deadline) {
    Condition changed;
    channel.on_change(changed.waker());
    while (channel.state() == Channel::State::opening) {
        if (!co_await changed.wait(deadline)) {
            co_return false;
        }
    }
    co_return true;
}

} // namespace broker
