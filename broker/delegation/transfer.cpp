#include "broker/delegation/transfer.hpp"

#include "broker/ssh/splice.hpp"

/// The two ends may live on different lanes. Each splices its channel to one end of a socket pair, whose
/// buffer is all that stands between them, so memory stays flat.
namespace broker {
namespace {

using proto::cat;

constexpr std::uint32_t command_not_found = 127;

std::size_t execute(Opened& session, const std::string& command, const std::string& peer) {
    session.lease->activity.kind = "transfer";
    session.lease->activity.command = "rsync";
    session.lease->activity.waiting_for = peer;
    return session.channel->request("exec", proto::Writer().string(command).bytes());
}

Task<Opened> open_destination(const TransferOrder& order) {
    Route& route = *order.destination.route;
    Demand demand = order.destination.demand;
    demand.use = Use::transfer;
    demand.pid = order.source_demand.pid;
    try {
        co_return co_await open_session(route, demand);
    } catch (const proto::Failure& failure) {
        const bool advise =
            failure.cause() == proto::Cause::denied && !proto::contains(failure.what(), "broker login");
        proto::fail("cannot reach the target ", route.address.text(), ": ", failure.what(),
                    advise ? "; run: " + login_advice(route.address) : "");
    }
}

Task<TransferResult> serve_destination(const TransferOrder& order, proto::Fd end,
                                       std::function<void()> on_open) {
    const std::string name = order.destination.route->address.text();
    Opened session = co_await open_destination(order);
    post(order.source->lane(), std::move(on_open));
    Channel& channel = *session.channel;
    const std::size_t request = execute(session, order.command, "from " + order.source->address.host);
    Signal changed;
    channel.on_change(changed.waker());
    while (!channel.reply(request) && !channel.gone()) {
        co_await changed.wait();
    }
    if (channel.reply(request) == false) {
        proto::fail("the target ", name, " refuses to run commands");
    }
    TransferResult result;
    {
        Stream socket(order.destination.route->lane(), std::move(end));
        const SpliceMeter meter = std::bind_front(&Activity::carried, &session.lease->activity);
        co_await splice(channel, socket, &meter, &result.errors);
    }
    channel.on_change(changed.waker());
    while (!channel.gone() && !(channel.eof() && channel.exited())) {
        channel.consumed(channel.output().size());
        channel.output().clear();
        co_await changed.wait();
        collect_errors(channel, &result.errors);
    }
    if (!channel.exited() && !channel.trouble().empty()) {
        proto::fail("lost the connection to the target ", name, ": ", channel.trouble());
    }
    result.status = std::min(channel.exit_status().value_or(result.status), result.status);
    if (result.status != 0) {
        const char* program = order.command.starts_with("sudo ") ? "sudo" : "rsync";
        result.errors +=
            cat("broker: ",
                result.status == command_not_found ? cat(program, " is not installed")
                                                   : cat("rsync ended with status ", result.status),
                " on the target ", name, '\n');
    }
    co_return result;
}

Task<> serve_source(Channel& channel, Stream& socket, const SpliceMeter& meter) {
    co_await splice(channel, socket, &meter);
    // The relay ends once it has written everything, and only then may the stand-in be told to finish.
    Signal changed;
    channel.on_change(changed.waker());
    while (!channel.gone()) {
        channel.write_eof();
        channel.consumed(channel.output().size());
        channel.output().clear();
        co_await changed.wait();
    }
    socket.close();
}

/// What the two halves share. The source's half may outlive a cancelled transfer by a moment.
struct Link {
    Link(const Lane& lane, Opened opened, proto::Fd end)
        : session(std::move(opened)), socket(lane, std::move(end)) {}

    Opened session;
    Stream socket;
    std::shared_ptr<Journal::Transfer> record;
    bool done = false;
    Signal ended;
};

Task<> run_source(std::shared_ptr<Link> link) {
    const SpliceMeter meter = [&](std::size_t sent, std::size_t received) {
        link->session.lease->activity.carried(sent, received);
        link->record->bytes += sent + received;
    };
    co_await serve_source(*link->session.channel, link->socket, meter);
    link->done = true;
    link->ended.notify();
}

} // namespace

Task<TransferResult> carry_transfer(const TransferOrder& order, Depot& depot, Journal& journal) {
    Route& source = *order.source;
    Route& destination = *order.destination.route;
    auto ends = socket_pair();
    Opened session = co_await open_session(source, order.source_demand);
    execute(session, depot.relay_command(order.id), "to " + destination.address.host);
    depot.go(order.id);
    // Until the other end has its session too, nobody may count on this one ending: they may need the same
    // slot.
    session.lease->standing = true;
    session.lease->wake_route();
    const std::function<void()> on_open = [weak = std::weak_ptr(session.lease)] {
        if (const auto lease = weak.lock()) {
            lease->standing = false;
        }
    };

    const auto link = std::make_shared<Link>(source.lane(), std::move(session), std::move(ends.first));
    link->record =
        journal.transfer(source.address.text(), destination.address.text(), order.source_demand.pid);
    const Job source_half(source.lane(), run_source(link));
    TransferResult result =
        co_await run_on(destination.lane(), serve_destination(order, std::move(ends.second), on_open));
    // A stand-in that was killed before it opened its FIFOs would keep the relay waiting.
    for (std::uint64_t seen = UINT64_MAX;
         !link->done && (seen != link->record->bytes || result.status == 0);) {
        seen = link->record->bytes;
        co_await link->ended.wait(Clock::now() + 2s);
    }
    if (!link->session.channel->trouble().empty()) {
        proto::fail("lost the connection to the source ", source.address.text(), ": ",
                    link->session.channel->trouble());
    }
    co_return result;
}

} // namespace broker
