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

Task<> splice(Channel& channel, Stream& socket, const SpliceMeter* meter, std::string* errors) {
    Signal changed;
    channel.on_change(changed.waker());
    socket.on_change(changed.waker());
    while (true) {
        const std::size_t sent = channel.write(socket.input());
        socket.consume(sent);
        const bool socket_done = socket.ended() && socket.input().empty();
        if (socket_done) {
            channel.write_eof();
        }

        const auto received =
            channel.output().view().substr(0, socket.backlog() < batch_bytes ? batch_bytes : 0);
        socket.write(received);
        channel.consumed(received.size());
        channel.output().consume(received.size());
        collect_errors(channel, errors);
        const bool channel_done = (channel.eof() || channel.gone()) && channel.output().empty();
        if (channel_done) {
            socket.end_output();
        }

        if (meter != nullptr) {
            (*meter)(sent, received.size());
        }
        if ((socket.hung_up() && (socket_done || channel.gone())) ||
            (channel_done && socket.backlog() == 0 && (socket_done || channel.gone()))) {
            co_return;
        }
        co_await changed.wait();
    }
}

Task<bool> await_open(Channel& channel, Time deadline) {
    Signal changed;
    channel.on_change(changed.waker());
    while (channel.state() == Channel::State::opening) {
        if (!co_await changed.wait(deadline)) {
            co_return false;
        }
    }
    co_return true;
}

} // namespace broker
