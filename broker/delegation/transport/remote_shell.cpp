#include "broker/delegation/transport/remote_shell.hpp"

#include "broker/delegation/transport/host_deadline.hpp"
#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

constexpr std::string_view greeting = "\nssh-broker-ready";
constexpr std::size_t max_greeting_bytes = 8 << 10;

} // namespace

RemoteShell::RemoteShell(LeasedChannel session, Duration greeting_timeout, std::string_view command)
    : session_(std::move(session)), exec_request_(request_exec(channel(), command)),
      greeting_deadline_(Clock::now() + greeting_timeout) {}

std::optional<proto::Strings> RemoteShell::take_greeting() {
    const std::string_view output = channel().output().view();
    const auto start = output.find(greeting);
    const auto end = start == std::string_view::npos ? start : output.find('\n', start + 1);
    if (end == std::string_view::npos) {
        channel().drop_output(output.size() - std::min(output.size(), max_greeting_bytes));
        return std::nullopt;
    }
    auto words = proto::split(output.substr(0, end).substr(start + greeting.size()), " ");
    channel().drop_output(end + 1);
    return words;
}

bool RemoteShell::has_ended() const {
    return channel().eof() || channel().gone() || channel().reply(exec_request_) == false;
}

Task<bool> RemoteShell::await_greeting() {
    Condition changed;
    channel().on_change(changed.waker());
    flush();
    HostDeadline deadline(session_.lease->connection(), greeting_deadline_ - Clock::now(), changed.waker());
    while (!take_greeting()) {
        const Time keepalive = session_.lease->keep_alive(channel());
        if (has_ended() || deadline.has_passed()) {
            co_return false;
        }
        flush();
        collect_errors(channel(), nullptr);
        co_await changed.wait(std::min(keepalive, deadline.next_check()));
    }
    co_return true;
}

std::optional<ShimRequest> RemoteShell::take_request() {
    std::string_view rest = channel().output().view();
    auto request = ShimRequest::take(rest);
    channel().drop_output(channel().output().size() - rest.size());
    return request;
}

} // namespace broker
