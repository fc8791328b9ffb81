#include "broker/session/relay.hpp"

namespace broker {
namespace {

using proto::cat;
using proto::FrameType;
using Kind = proto::Run::Kind;

constexpr std::size_t frame_bytes = 256 << 10;
constexpr std::size_t max_backlog_bytes = 512 << 10;
/// Not 255, for which a caller would take the host for unreachable, and perhaps run the command again.
constexpr std::uint32_t stalled_status = 1;

/// As OpenSSH's messages have it.
std::string_view request_name(Kind kind) {
    switch (kind) {
    case Kind::subsystem: return "subsystem";
    case Kind::shell: return "shell";
    default: return "exec";
    }
}

class Relay {
public:
    Relay(Caller& caller, LeasedChannel& opened, const RelayPlan& plan, SessionWatch& watch)
        : caller_(caller), lease_(*opened.lease), channel_(*opened.channel), connection_(lease_.connection()),
          plan_(plan), host_(plan.request.target.host), watch_(watch) {}

    Task<std::uint32_t> run() {
        channel_.on_change(caller_.changed().waker());
        if (!plan_.request.held_as.empty()) {
            lease_.offer_to_yield([reclaimed = reclaimed_, wake = caller_.changed().waker()] {
                *reclaimed = true;
                wake();
            });
        }
        while (true) {
            const Time keepalive = lease_.keep_alive(channel_);
            const Time start_deadline = check_start();
            pass_controls();
            end_if_idle();
            pass_input();
            pass_output();
            const Time idle_end = end_if_idle();
            if (const std::string stall = watch_.stall(); !stall.empty()) {
                caller_.send(FrameType::error_output, stall + '\n');
                co_return stalled_status;
            }
            const Time grace_end = end_of_grace();
            if (drained() &&
                (channel_.gone() || (channel_.eof() && has_ended()) || Clock::now() >= grace_end)) {
                watch_.saw_end();
                co_return outcome();
            }
            describe_wait();
            const Time next =
                std::min({keepalive, start_deadline, idle_end, grace_end, watch_.next_stall_check()});
            co_await caller_.changed().wait(next);
        }
    }

private:
    /// Gives the time by which the server must have spoken, while the command is unconfirmed.
    Time check_start() {
        if (plan_.terminal_request && channel_.reply(*plan_.terminal_request) == false &&
            !std::exchange(warned_, true)) {
            caller_.tell(proto::Notice::Level::error, "PTY allocation request failed on channel 0");
        }
        const auto reply = plan_.start_request ? channel_.reply(*plan_.start_request) : true;
        if (reply == false) {
            proto::fail(request_name(plan_.request.kind), " request failed on ", host_.endpoint.host);
        }
        if (reply || channel_.gone() || connection_.last_heard() > started_) {
            return never;
        }
        if (Clock::now() >= started_ + host_.connect_timeout) {
            connection_.mark_silent();
            proto::fail("connection to ", host_.endpoint.host,
                        " timed out after the command was sent; it may have run");
        }
        return started_ + host_.connect_timeout;
    }

    /// A held session stands for OpenSSH's master, and lasts no longer. It is at work from input until
    /// output.
    Time end_if_idle() {
        const proto::Run& request = plan_.request;
        if (request.held_as.empty() || request.persist.value_or(0s) == 0s || is_at_work_ || *reclaimed_) {
            return never;
        }
        const Time since = lease_.activity().last_traffic;
        if (Clock::now() < since + *request.persist) {
            return since + *request.persist;
        }
        *reclaimed_ = true;
        plan_.on_idle(since);
        return Clock::now();
    }

    void pass_controls() {
        Caller::Inbox& inbox = caller_.inbox();
        if (const auto size = std::exchange(inbox.resize, std::nullopt)) {
            send_window_size(channel_, *size);
        }
        if (const std::size_t consumed = std::min(std::exchange(inbox.consumed, 0), unconfirmed_);
            consumed > 0) {
            unconfirmed_ -= consumed;
            last_progress_ = Clock::now();
            channel_.consumed(consumed);
        }
        if (std::exchange(inbox.output_closed, false)) {
            // Only OpenSSH can be told that nobody reads any more and still report a status.
            if (connection_.is_openssh() && plan_.request.kind != Kind::tunnel) {
                send_end_of_write(channel_);
            } else {
                channel_.close();
            }
        }
    }

    void pass_input() {
        Caller::Inbox& inbox = caller_.inbox();
        if (*reclaimed_) {
            caller_.take_input(inbox.input.size());
            channel_.write_eof();
            return;
        }
        const std::size_t sent = channel_.write(inbox.input.view());
        caller_.take_input(sent);
        is_at_work_ = is_at_work_ || sent > 0;
        lease_.activity().sent(sent);
        if (inbox.input_ended && inbox.input.empty()) {
            channel_.write_eof();
        }
    }

    void pass_queue(proto::ByteQueue& queue, FrameType type) {
        while (!queue.empty() && caller_.backlog() < max_backlog_bytes) {
            const auto bytes = queue.view().substr(0, frame_bytes);
            if (type == FrameType::output) {
                watch_.saw_output(bytes);
            } else {
                watch_.saw_errors(bytes);
            }
            caller_.send(type, bytes);
            is_at_work_ = false;
            unconfirmed_ += bytes.size();
            last_progress_ = Clock::now();
            queue.consume(bytes.size());
        }
    }

    void pass_output() {
        pass_queue(channel_.errors(), FrameType::error_output);
        pass_queue(channel_.output(), FrameType::output);
        if (channel_.eof() && channel_.output().empty() && !std::exchange(output_ended_, true)) {
            caller_.send(FrameType::output_end, {});
        }
    }

    [[nodiscard]] bool drained() const { return channel_.output().empty() && channel_.errors().empty(); }

    [[nodiscard]] bool has_ended() const {
        // Like `ssh -W`, a tunnel is over once the far end has had its say.
        return plan_.request.kind == Kind::tunnel ? caller_.inbox().input.empty() : channel_.exited();
    }

    /// A slow reader is not silence: the clock waits until the client has taken most of what it was sent.
    Time end_of_grace() {
        if (!channel_.exited()) {
            return never;
        }
        if (!std::exchange(exit_seen_, true)) {
            plan_.on_exit();
            last_progress_ = Clock::now();
        }
        return plan_.exit_grace && drained() && unconfirmed_ < ReceiveWindow::initial_bytes / 2
                   ? last_progress_ + *plan_.exit_grace
                   : never;
    }

    void describe_wait() {
        Activity& activity = lease_.activity();
        if (!drained() || unconfirmed_ >= ReceiveWindow::initial_bytes / 2) {
            activity.wait_for(proto::Wait::caller_to_read);
        } else if (const auto status = channel_.exit_status(); channel_.exited()) {
            activity.wait_for(proto::Wait::output_held_open,
                              status ? cat("exited ", *status) : "killed by " + channel_.exit_signal());
        } else {
            activity.wait_for(caller_.inbox().input.empty() ? proto::Wait::command
                                                            : proto::Wait::command_to_read);
        }
    }

    [[nodiscard]] std::uint32_t outcome() const {
        if (!channel_.error().empty() && !(channel_.eof() && channel_.exited())) {
            proto::fail("connection to ", host_.endpoint.host, " lost: ", channel_.error());
        }
        if (plan_.request.kind == Kind::tunnel) {
            return 0;
        }
        if (!channel_.exit_status()) {
            caller_.debug(channel_.exited() ? "The command was killed by " + channel_.exit_signal()
                                            : "No exit status arrived");
        }
        return channel_.exit_code();
    }

    Caller& caller_;
    Lease& lease_;
    Channel& channel_;
    Connection& connection_;
    const RelayPlan& plan_;
    const proto::Host& host_;
    SessionWatch& watch_;
    std::shared_ptr<bool> reclaimed_ = std::make_shared<bool>(false);
    const Time started_ = Clock::now();
    Time last_progress_;
    std::size_t unconfirmed_ = 0; ///< output that the client has not yet reported as written
    bool is_at_work_ = true;
    bool warned_ = false;
    bool output_ended_ = false;
    bool exit_seen_ = false;
};

} // namespace

Task<std::uint32_t> relay(Caller& caller, LeasedChannel& opened, const RelayPlan& plan, SessionWatch& watch) {
    Relay relay(caller, opened, plan, watch);
    co_return co_await relay.run();
}

} // namespace broker
