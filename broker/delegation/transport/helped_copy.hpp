#pragma once

#include "broker/delegation/transport/link.hpp"
#include "broker/delegation/transport/source_helper.hpp"
#include "broker/delegation/transport/transfer.hpp"
#include "broker/pool/pool.hpp"

namespace broker {

/// What all copies between hosts share. Usable from any executor.
struct CopyServices {
    Pool& pool;
    EventLog& events;
    WeakRegistry<SourceHelper> helpers;
    LinkFailures link_failures;

    /// Whether a copy between these two should try a link, if its caller allows one.
    [[nodiscard]] bool tries_link(const Route& source, const Route& target) const;
    /// Gives the sentence for the user, or nothing if that is no news.
    std::string note_link_failure(const proto::TransferStatus& copy, const Route& source, const Route& target,
                                  const LinkObstacle& obstacle);
};

/// One copy whose source runs a SourceHelper. Its bytes go over a link if one comes up, and are carried if
/// not. It lives on the target's executor, and destroying it ends the copy on both hosts.
class HelpedCopy {
public:
    struct Plan {
        std::shared_ptr<Route> source;
        TransferTarget target;
        proto::TransferStatus about;
        proto::SourceSide source_side;
        /// Fills in the order's command, from the one that the source asks for. Fails if that is not allowed.
        std::function<void(std::string_view, TransferOrder&)> approve;
        /// Is shown the progress.
        std::shared_ptr<Prompter> caller;
        /// So that its rsync prints it. If not, the caller must.
        bool tells_source_of_failure = true;
    };

    HelpedCopy(CopyServices& services, Plan plan, SourceHelper::Port port);

    /// The remote shell that the source's rsync must be given. Fails if the source does not say.
    Task<std::string> open();

    /// Until the source's rsync has been told how the target's ended. That is for ever if it never calls.
    Task<> run();

    /// Null until the target has ended.
    [[nodiscard]] const TransferResult* result() const { return result_ ? &*result_ : nullptr; }
    /// Empty unless it has begun, and its end is not known.
    [[nodiscard]] std::string how_far() const;
    /// Why a link that was tried did not come up, the first time that happens to these two hosts.
    [[nodiscard]] const std::string& note() const { return note_; }

private:
    Task<TransferResult> serve();
    Task<> prepare_target();
    Task<std::size_t> start_target(const TransferOrder& order);
    Task<TransferResult> watch(const TransferOrder& order, std::size_t exec_request);
    Task<> wait_for_source(Time deadline = never);
    void read_source();
    void take(const HelperMessage& message);
    void carry();
    [[nodiscard]] LeasedChannel& session() { return link_ ? link_->shell.session() : carrying_; }

    CopyServices& services_;
    const Plan plan_;
    SourceEnd source_;
    std::unique_ptr<TargetEnd> link_;
    LeasedChannel carrying_; ///< the target's session if there is no link
    std::optional<std::string> remote_shell_;
    std::optional<std::string> call_;
    std::shared_ptr<EventLog::Transfer> record_;
    ProgressLines progress_;
    std::optional<TransferResult> result_;
    std::string note_;
    std::string link_fault_;
    Time target_must_end_ = never; ///< once the link is broken
    proto::ByteQueue for_target_;
    bool source_data_ended_ = false;
    std::size_t credit_ = HelperMessage::window_bytes;
    std::size_t credit_owed_ = 0;
    Condition changed_;
};

} // namespace broker
