#include "broker/delegation/transport/transfer.hpp"

#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

using proto::cat;

constexpr std::uint32_t command_not_found = 127;

std::string explain_status(const TransferOrder& order, std::uint32_t status) {
    const char* program = order.uses_sudo ? "sudo" : "rsync";
    return cat("broker: ",
               status == command_not_found ? cat(program, " is not installed")
                                           : cat("rsync ended with status ", status),
               " on the target ", order.target.route->address.text(), '\n');
}

/// Runs on the target's executor.
Task<TransferResult> serve_target(const TransferOrder& order, proto::Fd end, std::function<void()> on_open) {
    TargetStart start(order);
    LeasedChannel session;
    const TargetStart::Launch launch = [&](const std::string& command) {
        return request_exec(*session.channel, command);
    };
    std::optional<std::size_t> exec;
    while (!exec) {
        session = LeasedChannel();
        session = co_await open_target(order.target, order.pid);
        session.lease->activity().kind = "transfer";
        session.lease->activity().command = "rsync";
        session.lease->activity().wait_for(proto::Wait::transfer_from, order.source.host);
        exec = co_await start.attempt(session, launch);
    }
    on_open();
    Lease& lease = *session.lease;
    Channel& channel = *session.channel;
    Stream socket(order.target.route->executor(), std::move(end));
    const SpliceMeter meter = std::bind_front(&Activity::carried, &lease.activity());
    Condition changed;
    channel.on_change(changed.waker());
    socket.on_change(changed.waker());
    TransferResult result;
    while (true) {
        const Time keepalive = lease.keep_alive(channel);
        move_bytes(channel, socket, meter);
        collect_errors(channel, &result.errors);
        if (socket.hung_up()) {
            channel.drop_output(channel.output().size());
        }
        if (socket.drained()) {
            channel.write_eof();
        }
        if (target_has_ended(order, channel, *exec) && channel.drained() && socket.backlog() == 0) {
            break;
        }
        co_await changed.wait(keepalive);
    }
    note_status(order, channel, result);
    co_return result;
}

} // namespace

bool target_has_ended(const TransferOrder& order, const Channel& channel, std::size_t exec_request) {
    const bool complete = channel.eof() && channel.exited();
    if (channel.reply(exec_request) == false) {
        proto::fail("the target ", order.target.route->address.text(), " refuses to run commands");
    }
    if (!complete && !channel.error().empty()) {
        proto::fail("lost the connection to the target ", order.target.route->address.text(), ": ",
                    channel.error());
    }
    return complete || channel.gone();
}

void note_status(const TransferOrder& order, const Channel& channel, TransferResult& result) {
    result.status = channel.exit_code();
    if (result.status == command_not_found || (result.status != 0 && order.reports_status)) {
        result.errors += explain_status(order, result.status);
    }
}

proto::TransferStatus describe_copy(const proto::Target& source, const proto::Target& target,
                                    const std::string& path, std::uint32_t pid, proto::Direction direction) {
    return {source.host.endpoint.address().text(),
            target.host.endpoint.address().text(),
            pid,
            source.name_for_people(),
            target.name_for_people(),
            path,
            direction == proto::Direction::pull};
}

void record_refusal(const proto::TransferStatus& copy, const audit::Origin& origin) {
    audit::record("refusal", {origin, copy.to_name, copy.to},
                  {{"source", copy.from_name}, {"source_account", copy.from}, {"path", copy.path}},
                  "refused");
}

std::string describe_loss(const EventLog::Transfer& transfer) {
    const proto::TransferStatus now = transfer.status();
    return cat("the copy ", now.ends(), " was lost after ", now.amount(), " and ",
               proto::format_duration(now.age));
}

Time ProgressLines::show_if_due(const EventLog::Transfer& transfer, Prompter& caller) {
    constexpr Duration longest_pause = 30s;
    if (const Duration age = Clock::now() - transfer.since; age >= next_age_) {
        caller.tell(proto::Notice::Level::progress, transfer.status().text());
        next_age_ = age + std::min(age, longest_pause);
    }
    return transfer.since + next_age_;
}

Transfer::Transfer(const Executor& executor, const TransferOrder& order, LeasedChannel& source,
                   std::shared_ptr<EventLog::Transfer> record, const std::function<void()>& wake)
    : source_(source), record_(std::move(record)) {
    auto [ours, theirs] = proto::os::socket_pair();
    socket_.emplace(executor, std::move(ours)).on_change(wake);
    target_ = Job(executor, run_target(order, std::move(theirs), progress_, wake));
}

Transfer::~Transfer() {
    if (const auto& result = progress_->result) {
        result->record_in(record_->entry);
    }
}

Task<> Transfer::run_target(TransferOrder order, proto::Fd end, std::shared_ptr<Progress> progress,
                            std::function<void()> wake) {
    const Executor here = co_await boost::asio::this_coro::executor;
    const std::function<void()> note_session = [progress, wake] {
        progress->has_session = true;
        wake();
    };
    const std::function<void()> on_open = [&] { post(here, note_session); };
    try {
        progress->result =
            co_await run_on(order.target.route->executor(), serve_target(order, std::move(end), on_open));
    } catch (const std::exception&) {
        progress->result.emplace().failure = failure_text(std::current_exception()).value_or("cancelled");
    }
    wake();
}

void Transfer::move_bytes() {
    Channel& channel = *source_.channel;
    broker::move_bytes(channel, *socket_, [this](std::size_t sent, std::size_t received) {
        source_.lease->activity().carried(sent, received);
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
