#pragma once

#include "broker/delegation/transport/target_start.hpp"
#include "broker/log/event_log.hpp"
#include "broker/pool/leased_channel.hpp"

namespace broker {

struct TransferResult {
    std::uint32_t status = proto::failure_status;
    std::string errors;
    /// The copy was refused, or a host could not be reached or was lost.
    std::optional<std::string> failure;

    void record_in(audit::Entry& entry) const {
        failure ? entry.fail(proto::Cause::other) : entry.exit_with(status);
    }
};

/// For the audit log: the source asked for something other than this copy.
void record_refusal(const proto::TransferStatus& copy, const audit::Origin& origin);

/// Whether the target's rsync is over. Fails if it was refused, or its connection is lost.
bool target_has_ended(const TransferOrder& order, const Channel& channel, std::size_t exec_request);
/// Completes the result of one that is.
void note_status(const TransferOrder& order, const Channel& channel, TransferResult& result);

/// What status shows of a copy, before it has begun.
proto::TransferStatus describe_copy(const proto::Target& source, const proto::Target& target,
                                    const std::string& path, std::uint32_t pid,
                                    proto::Direction direction = proto::Direction::push);

/// The start of the message for a copy that was lost on its way.
std::string describe_loss(const EventLog::Transfer& transfer);

/// Tells a caller how a long copy is getting on: soon at first, and then less often.
class ProgressLines {
public:
    /// Says when to call again.
    Time show_if_due(const EventLog::Transfer& transfer, Prompter& caller);

private:
    Duration next_age_ = 3s;
};

/// Runs a command on the target, and joins it to a session on the source. It lives on the source's executor
/// and never waits: its user calls move_bytes() whenever `wake` is called or the source's channel changes.
/// Destroying it ends the target's session.
///
/// The target may live on another executor. Each side has one end of a socket pair, whose buffer is all that
/// stands between them, so memory stays flat.
class Transfer {
public:
    /// `source` must outlive it.
    Transfer(const Executor& executor, const TransferOrder& order, LeasedChannel& source,
             std::shared_ptr<EventLog::Transfer> record, const std::function<void()>& wake);
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    ~Transfer();

    /// It passes on the end of the source's data. The end of the target's is left to the user.
    void move_bytes();

    [[nodiscard]] const EventLog::Transfer& record() const { return *record_; }
    [[nodiscard]] bool target_has_session() const { return progress_->has_session; }

    /// Null until the target has ended, and the source has been sent all that it said or is gone.
    [[nodiscard]] const TransferResult* result() const;

private:
    struct Progress {
        bool has_session = false;
        std::optional<TransferResult> result;
    };
    static Task<> run_target(TransferOrder order, proto::Fd end, std::shared_ptr<Progress> progress,
                             std::function<void()> wake);

    LeasedChannel& source_;
    std::shared_ptr<EventLog::Transfer> record_;
    std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();
    std::optional<Stream> socket_;
    Job target_;
};

} // namespace broker
