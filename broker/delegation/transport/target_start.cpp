#include "broker/delegation/transport/target_start.hpp"

#include "broker/log/log.hpp"

#include <map>

namespace broker {
namespace {

/// Each attempt may leave a line in sudo's log.
constexpr Duration helper_failure_memory = 5min;

/// Attached to a connection: until when not to try the helper again, by program.
struct HelperFailures : std::map<std::string, Time> {};

} // namespace

Task<LeasedChannel> open_target(const TransferTarget& target, std::uint32_t pid) {
    Route& route = *target.route;
    AcquireRequest acquisition = target.acquisition;
    acquisition.use = Use::transfer;
    acquisition.pid = pid;
    try {
        co_return co_await open_session(route, acquisition);
    } catch (const proto::Failure& failure) {
        proto::Hint hint = failure.hint();
        if (failure.cause() == proto::Cause::denied && hint.login_command.empty()) {
            hint = {proto::Hint::Kind::log_in, acquisition.target.host.login_command()};
        }
        throw proto::Failure(
            proto::Cause::other,
            proto::cat("cannot reach the target ", route.address.text(), ": ", failure.reason()), hint);
    }
}

Task<std::optional<std::size_t>> TargetStart::attempt_confined(const LeasedChannel& session,
                                                               const Launch& launch) {
    const std::size_t exec = launch(order_.helper->command());
    std::optional<std::string> means;
    try {
        means = co_await order_.helper->confine(session, exec);
    } catch (const proto::Failure& failure) {
        // sudoers may allow rsync itself without a password.
        if (failure.cause() != proto::Cause::denied) {
            throw;
        }
        order_.sudo_dialogue->withhold_password();
    }
    if (means && means->empty()) {
        log::info("the rsync on ", order_.target.route->address.text(),
                  " is not confined, as its kernel has no means for that");
    }
    helper_has_failed_ = !means;
    co_return means ? std::optional(exec) : std::nullopt;
}

Task<std::optional<std::size_t>> TargetStart::attempt(const LeasedChannel& session, const Launch& launch) {
    HelperFailures& failures = session.lease->pooled().attached<HelperFailures>();
    if (order_.helper && !helper_has_failed_ && Clock::now() >= failures[order_.helper->program()]) {
        co_return co_await attempt_confined(session, launch);
    }
    const std::size_t exec = launch(order_.command);
    if (order_.sudo_dialogue) {
        co_await order_.sudo_dialogue->hold(session, exec);
    }
    if (helper_has_failed_) {
        session.lease->pooled().attached<HelperFailures>()[order_.helper->program()] =
            Clock::now() + helper_failure_memory;
    }
    log::info("the rsync on ", order_.target.route->address.text(), " is not confined, as ",
              order_.helper
                  ? "python3 cannot run it there"
                  : "the copy is under a rule, follows links or has an rsync_path with work of its own");
    co_return exec;
}

} // namespace broker
