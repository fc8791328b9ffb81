#include "broker/delegation/transport/helped_copy.hpp"

#include "broker/delegation/rsync/ssh_call.hpp"
#include "broker/log/log.hpp"
#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

using Kind = HelperMessage::Kind;
using proto::cat;

constexpr Duration open_timeout = 30s;
/// A link also breaks when the target's rsync fails, and then its own account is the better one.
constexpr Duration grace_after_broken_link = 2s;
constexpr std::size_t max_remote_shell_bytes = 4096;

std::string pair_of(const Route& source, const Route& target) {
    return cat(source.text(), '\n', target.text());
}

} // namespace

bool CopyServices::tries_link(const Route& source, const Route& target) const {
    return source.names.settings().may_link && target.names.settings().may_link &&
           !link_failures.has(pair_of(source, target));
}

std::string CopyServices::note_link_failure(const proto::TransferStatus& copy, const Route& source,
                                            const Route& target, const LinkObstacle& obstacle) {
    if (obstacle.will_last && !link_failures.add(pair_of(source, target))) {
        return "";
    }
    const std::string hosts = cat(" between ", copy.from_name, " and ", copy.to_name);
    std::string note =
        cat(obstacle.will_last ? "copies" + hosts + " now cross" : "a copy" + hosts + " crosses",
            " the controller, as ", obstacle.reason);
    log::info(note);
    return note;
}

HelpedCopy::HelpedCopy(CopyServices& services, Plan plan, SourceHelper::Port port)
    : services_(services), plan_(std::move(plan)),
      source_(plan_.target.route->executor(), std::move(port.socket)) {
    source_.names = std::move(port.names);
    proto::Strings words = plan_.source_side.paths;
    words.insert(words.begin(), plan_.source_side.user);
    source_.send(Kind::open,
                 proto::join(words, std::string_view("\0", 1)).substr(0, HelperMessage::max_payload_bytes));
}

Task<> HelpedCopy::wait_for_source(Time deadline) {
    if (source_.ended()) {
        proto::fail("lost the connection or the helper on the source ", plan_.source->address.text());
    }
    source_.stream.on_change(changed_.waker());
    if (const bool has_changed = co_await changed_.wait(deadline); !has_changed) {
        proto::fail("the helper on the source does not answer");
    }
}

Task<std::string> HelpedCopy::open() {
    const Time deadline = Clock::now() + open_timeout;
    for (read_source(); !remote_shell_; read_source()) {
        co_await wait_for_source(deadline);
    }
    if (remote_shell_->size() > max_remote_shell_bytes ||
        proto::printable(*remote_shell_) != *remote_shell_) {
        proto::fail("the helper on the source gives a garbled answer");
    }
    co_return *remote_shell_;
}

void HelpedCopy::read_source() {
    while (const auto message = source_.receive()) {
        take(*message);
    }
}

void HelpedCopy::take(const HelperMessage& message) {
    proto::Reader fields(message.payload);
    switch (message.kind) {
    case Kind::opened: remote_shell_ = remote_shell_.value_or(std::string(message.payload)); break;
    case Kind::call: call_ = call_.value_or(std::string(message.payload)); break;
    case Kind::data:
        if (!record_ || link_ || for_target_.size() + message.payload.size() > HelperMessage::window_bytes) {
            proto::fail(proto::Cause::malformed, "the source sends more than it may");
        }
        for_target_.append(message.payload);
        break;
    case Kind::data_end: source_data_ended_ = true; break;
    case Kind::credit: credit_ = std::min(credit_ + fields.u32(), HelperMessage::window_bytes); break;
    case Kind::progress:
        if (const std::uint64_t bytes = fields.u64(); record_) {
            record_->bytes = record_->about.is_linked ? bytes : record_->bytes.load();
            record_->total_bytes = fields.u64();
        }
        break;
    case Kind::broken:
        link_fault_ = proto::printable(message.payload.substr(0, 200));
        target_must_end_ = std::min(target_must_end_, Clock::now() + grace_after_broken_link);
        break;
    default: break; // such as late word of a link that was given up
    }
}

/// It is done while the source's rsync is still on its way.
Task<> HelpedCopy::prepare_target() {
    link_.reset();
    carrying_ = LeasedChannel();
    if (plan_.source_side.may_link && services_.tries_link(*plan_.source, *plan_.target.route)) {
        const std::function<void(const HelperMessage&)> other = std::bind_front(&HelpedCopy::take, this);
        LeasedChannel opened = co_await open_target(plan_.target, plan_.about.pid);
        LinkOutcome outcome = co_await bring_up_link(source_, std::move(opened), other);
        link_ = std::move(outcome.target);
        if (outcome.obstacle && !source_.ended()) {
            note_ = services_.note_link_failure(plan_.about, *plan_.source, *plan_.target.route,
                                                *outcome.obstacle);
        }
    }
    if (!link_) {
        carrying_ = co_await open_target(plan_.target, plan_.about.pid);
    }
    Activity& activity = session().lease->activity();
    activity.kind = "transfer";
    activity.command = "rsync";
    activity.wait_for(proto::Wait::transfer_from, plan_.source->address.host);
}

Task<std::size_t> HelpedCopy::start_target(const TransferOrder& order) {
    const TargetStart::Launch launch = [this](const std::string& command) {
        if (!link_) {
            return request_exec(*carrying_.channel, command);
        }
        link_->receive(); // which lets go of the last message, as any further output means that rsync runs
        link_->send(Kind::command, command);
        return link_->shell.exec_request();
    };
    TargetStart start(order);
    // Nothing has been asked of a session that was lost while it waited.
    for (bool is_usable = !session().channel->gone(); true; is_usable = false) {
        if (!is_usable) {
            co_await prepare_target();
        }
        if (const auto exec = co_await start.attempt(session(), launch)) {
            co_return *exec;
        }
    }
}

Task<TransferResult> HelpedCopy::serve() {
    co_await prepare_target();
    // Until its rsync comes, the source may be waiting for this very slot.
    session().lease->set_serving(true);
    for (read_source(); !call_; read_source()) {
        co_await wait_for_source();
    }
    session().lease->set_serving(false);
    TransferOrder order{plan_.source->address, plan_.about.pid, plan_.target};
    try {
        plan_.approve(SshCall::parse(split_at_nuls(*call_)).command, order);
    } catch (const proto::Failure& failure) {
        proto::fail(proto::Cause::denied, failure.what());
    }
    log::info("granted ", plan_.source->address.text(), " an rsync with ", plan_.target.route->address.text(),
              " for pid ", order.pid);
    const std::size_t exec = co_await start_target(order);
    proto::TransferStatus about = plan_.about;
    about.is_linked = link_ != nullptr;
    record_ = services_.events.transfer(about, plan_.caller->origin());
    if (link_) {
        link_->shell.send(std::string_view("\0", 1));
    }
    source_.send(Kind::go);
    co_return co_await watch(order, exec);
}

void HelpedCopy::carry() {
    Channel& channel = *carrying_.channel;
    // What the target can no longer take must not hold up the source.
    const std::size_t sent =
        channel.gone() || channel.exited() ? for_target_.size() : channel.write(for_target_.view());
    for_target_.consume(sent);
    if (credit_owed_ += sent; credit_owed_ >= HelperMessage::window_bytes / 8) {
        source_.send(Kind::credit, proto::Writer().u32(std::exchange(credit_owed_, 0)).bytes());
    }
    if (source_data_ended_ && for_target_.empty()) {
        channel.write_eof();
    }
    std::size_t received = 0;
    while (!channel.output().empty() && credit_ > 0 &&
           source_.stream.backlog() < HelperMessage::window_bytes) {
        const auto piece =
            channel.output().view().substr(0, std::min(credit_, HelperMessage::max_payload_bytes));
        source_.send(Kind::data, piece);
        credit_ -= piece.size();
        received += piece.size();
        channel.drop_output(piece.size());
    }
    carrying_.lease->activity().carried(sent, received);
    record_->bytes += sent + received;
}

Task<TransferResult> HelpedCopy::watch(const TransferOrder& order, std::size_t exec_request) {
    Channel& channel = *session().channel;
    channel.on_change(changed_.waker());
    source_.stream.on_change(changed_.waker());
    TransferResult result;
    while (true) {
        const Time keepalive = session().lease->keep_alive(channel);
        read_source();
        if (link_) {
            link_->shell.flush();
            channel.drop_output(channel.output().size());
        } else {
            carry();
        }
        collect_errors(channel, &result.errors);
        if (target_has_ended(order, channel, exec_request) && channel.drained()) {
            break;
        }
        if (source_.ended()) {
            proto::fail("lost the connection or the helper on the source ", plan_.source->address.text());
        }
        if (Clock::now() >= target_must_end_) {
            proto::fail("the link between the hosts broke: ", link_fault_);
        }
        const Time next_line = progress_.show_if_due(*record_, *plan_.caller);
        const Time next = std::min({keepalive, next_line, target_must_end_});
        co_await changed_.wait(next);
    }
    note_status(order, channel, result);
    co_return result;
}

Task<> HelpedCopy::run() {
    TransferResult result;
    try {
        result = co_await serve();
    } catch (const proto::Failure& failure) {
        const bool is_refusal = failure.cause() == proto::Cause::denied && !record_;
        result.failure = record_ ? cat(how_far(), ": ", failure.what()) : failure.what();
        result.errors = cat("broker: ", proto::printable(*result.failure), '\n');
        services_.events.failure({plan_.source->address.text(), plan_.about.pid,
                                  cat(is_refusal ? "refused: " : "", *result.failure)});
        if (is_refusal) {
            record_refusal(plan_.about, plan_.caller->origin());
        }
    }
    if (record_) {
        result.record_in(record_->entry);
    }
    result_ = result;
    link_.reset();
    carrying_ = LeasedChannel();
    const bool is_told = plan_.tells_source_of_failure || !result.failure;
    source_.send(Kind::exit, cat(static_cast<char>(result.status), is_told ? result.errors : ""));
    source_.stream.on_change(changed_.waker());
    while (!source_.ended()) {
        co_await changed_.wait();
        while (const auto message = source_.receive()) {
            if (message->kind == Kind::progress) {
                take(*message);
            }
        }
    }
    record_.reset();
}

std::string HelpedCopy::how_far() const {
    return record_ && !result_ ? describe_loss(*record_) : "";
}

} // namespace broker
