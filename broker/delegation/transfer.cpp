#include "broker/delegation/transfer.hpp"

#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

using proto::cat;

constexpr std::uint32_t command_not_found = 127;

Task<Opened> open_destination(const TransferOrder& order) {
    Route& route = *order.destination.route;
    Demand demand = order.destination.demand;
    demand.use = Use::transfer;
    demand.pid = order.pid;
    try {
        co_return co_await open_session(route, demand);
    } catch (const proto::Failure& failure) {
        const bool advise =
            failure.cause() == proto::Cause::denied && !proto::contains(failure.what(), "broker login");
        proto::fail("cannot reach the target ", route.address.text(), ": ", failure.what(),
                    advise ? "; run: " + login_advice(route.address) : "");
    }
}

std::string explain_status(const TransferOrder& order, std::uint32_t status) {
    const char* program = order.command.starts_with("sudo ") ? "sudo" : "rsync";
    return cat("broker: ",
               status == command_not_found ? cat(program, " is not installed")
                                           : cat("rsync ended with status ", status),
               " on the target ", order.destination.route->address.text(), '\n');
}

/// Runs on the target's lane.
Task<TransferResult> serve_destination(const TransferOrder& order, proto::Fd end,
                                       std::function<void()> on_open) {
    const std::string name = order.destination.route->address.text();
    const Opened session = co_await open_destination(order);
    on_open();
    Lease& lease = *session.lease;
    Channel& channel = *session.channel;
    lease.activity.kind = "transfer";
    lease.activity.command = "rsync";
    lease.activity.waiting_for = "from " + order.source.host;
    const std::size_t exec = channel.request("exec", proto::Writer().string(order.command).bytes());

    Stream socket(order.destination.route->lane(), std::move(end));
    const SpliceMeter meter = std::bind_front(&Activity::carried, &lease.activity);
    Signal changed;
    channel.on_change(changed.waker());
    socket.on_change(changed.waker());
    TransferResult result;
    while (true) {
        const Time keepalive = lease.connection().keep_alive(lease.keepalive, channel);
        move_bytes(channel, socket, meter);
        collect_errors(channel, &result.errors);
        if (socket.hung_up()) {
            channel.drop_output(channel.output().size());
        }
        if (socket.drained()) {
            channel.write_eof();
        }
        const bool complete = channel.eof() && channel.exited();
        if (channel.reply(exec) == false) {
            proto::fail("the target ", name, " refuses to run commands");
        } else if (!complete && !channel.trouble().empty()) {
            proto::fail("lost the connection to the target ", name, ": ", channel.trouble());
        } else if ((complete || channel.gone()) && channel.drained() && socket.backlog() == 0) {
            break;
        }
        co_await changed.wait(keepalive);
    }
    result.status = channel.exit_code();
    result.errors += result.status == 0 ? "" : explain_status(order, result.status);
    co_return result;
}

} // namespace

Transfer::Transfer(const Lane& lane, const TransferOrder& order, Opened& source, Journal& journal,
                   const std::function<void()>& wake)
    : source_(source),
      record_(journal.transfer(order.source.text(), order.destination.route->address.text(), order.pid)) {
    auto [ours, theirs] = socket_pair();
    socket_.emplace(lane, std::move(ours)).on_change(wake);
    target_ = Job(lane, run_target(order, std::move(theirs), progress_, wake));
}

Task<> Transfer::run_target(TransferOrder order, proto::Fd end, std::shared_ptr<Progress> progress,
                            std::function<void()> wake) {
    const Lane here = co_await boost::asio::this_coro::executor;
    const std::function<void()> note_session = [progress, wake] {
        progress->has_session = true;
        wake();
    };
    const std::function<void()> on_open = [&] { post(here, note_session); };
    try {
        progress->result = co_await run_on(order.destination.route->lane(),
                                           serve_destination(order, std::move(end), on_open));
    } catch (const std::exception&) {
        progress->result.emplace().failure = failure_text(std::current_exception()).value_or("cancelled");
    }
    wake();
}

void Transfer::move_bytes() {
    Channel& channel = *source_.channel;
    broker::move_bytes(channel, *socket_, [this](std::size_t sent, std::size_t received) {
        source_.lease->activity.carried(sent, received);
        record_->bytes += sent + received;
    });
    // What one side can no longer take must not hold up the other.
    if (socket_->hung_up()) {
        channel.drop_output(channel.output().size());
    }
    if (channel.gone() || channel.exited()) {
        socket_->consume(socket_->input().size());
    }
}

const TransferResult* Transfer::result() const {
    const auto& result = progress_->result;
    return result && (result->failure || socket_->drained()) ? &*result : nullptr;
}

} // namespace broker
