#include "client/fleet/calls.hpp"

#include "client/system/io.hpp"

#include <list>

namespace client {
namespace {

using proto::FrameType;
using Clock = std::chrono::steady_clock;

constexpr std::size_t max_kept_bytes = 16 << 20;
constexpr std::size_t consumed_report_bytes = 128 << 10;

/// The command on one host.
class Call {
public:
    Call(const FleetMember& member, const FleetOrder& order, const FleetReport& report)
        : result_{member.name}, timeout_(order.timeout), report_(report) {
        try {
            proto::Run request = member.request();
            request.command = order.command;
            conversation_.emplace(request, Reporter()).ask_with(member.asker);
        } catch (const proto::Failure& failure) {
            fail(failure.what());
        }
    }

    [[nodiscard]] bool has_ended() const { return !conversation_; }
    [[nodiscard]] Clock::time_point deadline() const {
        return timeout_ ? began_ + *timeout_ : Clock::time_point::max();
    }
    [[nodiscard]] pollfd interest() {
        return conversation_ ? conversation_->link().interest() : pollfd{-1, 0, 0};
    }
    HostResult& result() { return result_; }

    void advance(short events) {
        try {
            if (conversation_) {
                conversation_->link().on_ready(events);
                take_frames(*conversation_);
            }
        } catch (const proto::Failure& failure) {
            fail(failure.what());
        }
        if (result_.status) {
            end();
        } else if (conversation_ && timeout_ && report_.now() >= deadline()) {
            fail("timed out after " + proto::format_duration(*timeout_));
        }
    }

    void fail(std::string reason) {
        result_.failure = std::move(reason);
        end();
    }

private:
    void end() {
        conversation_.reset();
        result_.duration = std::chrono::floor<std::chrono::milliseconds>(report_.now() - began_);
    }

    void take_frames(Conversation& conversation) {
        DaemonLink& link = conversation.link();
        while (const auto frame = link.next_frame()) {
            switch (frame->type) {
            case FrameType::started: link.send(FrameType::input_end, {}); break;
            case FrameType::output: keep(frame->payload, result_.output); break;
            case FrameType::error_output: keep(frame->payload, result_.errors); break;
            case FrameType::done:
                result_.status = proto::decode<proto::Exited>(frame->payload).status;
                return;
            default: conversation.handle(*frame);
            }
        }
        if (link.ended()) {
            DaemonLink::fail_lost();
        }
        if (unreported_bytes_ >= consumed_report_bytes) {
            link.send(proto::Consumed{static_cast<std::uint32_t>(std::exchange(unreported_bytes_, 0))});
        }
        link.flush();
    }

    void keep(std::string_view bytes, std::string& stream) {
        if (stream.size() + bytes.size() > max_kept_bytes) {
            proto::fail("its output is over the limit of ", proto::format_bytes(max_kept_bytes),
                        " for --group and --json");
        }
        stream += bytes;
        unreported_bytes_ += bytes.size();
    }

    HostResult result_;
    std::optional<std::chrono::seconds> timeout_;
    const FleetReport& report_;
    Clock::time_point began_ = report_.now();
    std::optional<Conversation> conversation_;
    std::size_t unreported_bytes_ = 0;
};

/// False after a signal.
bool await_calls(std::list<Call>& calls, FleetReport& report) {
    const SignalReader& signals = report.signals();
    std::vector<pollfd> wanted{{signals.fd(), POLLIN, 0}};
    auto deadline = report.now() + std::chrono::hours(1);
    for (Call& call : calls) {
        wanted.push_back(call.interest());
        deadline = std::min(deadline, call.has_ended() ? report.now() : call.deadline());
    }
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(deadline - report.now());
    proto::os::poll(wanted, static_cast<int>(std::max<std::int64_t>(wait.count(), 0)));
    auto ready = wanted.begin();
    for (Call& call : calls) {
        call.advance((++ready)->revents);
        report.show_so_far(call.result());
    }
    return wanted.front().revents == 0 || signals.take() == 0;
}

} // namespace

void call_fleet(const std::vector<FleetMember>& members, const FleetOrder& order, FleetReport& report) {
    std::list<Call> calls;
    auto next = members.begin();
    for (bool goes_on = true; goes_on && (next != members.end() || !calls.empty());) {
        while (next != members.end() && calls.size() < order.max_parallel) {
            // Frames may have come along with the daemon's welcome.
            calls.emplace_back(*next++, order, report).advance(0);
        }
        goes_on = await_calls(calls, report);
        for (Call& call : calls) {
            if (!goes_on && !call.has_ended()) {
                call.fail("interrupted");
            }
            if (call.has_ended()) {
                report.add(std::move(call.result()));
            }
        }
        calls.remove_if([](const Call& call) { return call.has_ended(); });
    }
    for (; next != members.end(); ++next) {
        report.add({.name = next->name, .failure = "not started"});
    }
}

} // namespace client
