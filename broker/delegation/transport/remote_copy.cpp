#include "broker/delegation/transport/remote_copy.hpp"

#include "broker/delegation/rsync/rsync_command.hpp"
#include "broker/delegation/rsync/ssh_call.hpp"
#include "broker/log/log.hpp"
#include "delegation_scripts.hpp"

namespace broker {
namespace {

using proto::cat;
using proto::FrameType;

/// One on each host, and the two may be the same.
constexpr std::size_t sessions_per_copy = 2;
constexpr std::size_t list_piece_bytes = 8 << 10;
constexpr std::size_t max_script_backlog_bytes = 256 << 10;
/// After rsync has failed on the source, for the target to give its own account.
constexpr Duration target_report_timeout = 5s;

/// What comes before scripts/remote_copy.sh, up to where the list of files begins. Without a helper's remote
/// shell, rsync talks over the session itself.
std::string script_head(std::string_view arguments, const std::string& remote_shell) {
    return cat("printf '\\n%s\\n' ssh-broker-ready\n",
               "SSH_BROKER_SHIM=", proto::shell_quote(scripts::remote_copy_shim),
               "\nrun_rsync() { rsync --blocking-io --rsh=",
               remote_shell.empty() ? R"("$RSYNC_RSH")" : proto::shell_quote(remote_shell), arguments,
               "\n}\nfile_list() { :\n");
}

void approve(const proto::RemoteCopy& copy, std::string_view command, TransferOrder& order) {
    const RsyncPermit permit{copy.rsync_path, copy.path, proto::RsyncArguments::parse(copy.arguments)};
    const std::string arguments = RsyncCommand::parse(command).arguments_under(permit);
    order.command = permit.program + arguments;
    order.helper = TargetHelper::for_permit(permit, arguments, std::nullopt);
}

/// A HelpedCopy, as the source's executor sees it.
struct Helped {
    std::string remote_shell; ///< empty until it is open
    std::atomic<bool> was_called = false;
    std::optional<TransferResult> result;
};

/// Runs on the target's executor.
Task<TransferResult> run_helped(CopyServices& services, HelpedCopy::Plan plan, SourceHelper::Port port,
                                std::function<void(std::string)> on_open) {
    HelpedCopy copy(services, plan, std::move(port));
    on_open(co_await copy.open());
    co_await copy.run();
    if (!copy.note().empty()) {
        plan.caller->tell(proto::Notice::Level::info, "broker: " + copy.note());
    }
    co_return *copy.result();
}

Task<> help(CopyServices& services, HelpedCopy::Plan plan, AcquireRequest acquisition,
            std::shared_ptr<Helped> helped, std::function<void()> wake) {
    const Executor here = plan.source->executor();
    const std::function<void(std::string)> on_open = [=](const std::string& remote_shell) {
        post(here, [=] {
            helped->remote_shell = remote_shell;
            wake();
        });
    };
    acquisition.use = Use::transfer;
    plan.approve = [helped, check = plan.approve](std::string_view command, TransferOrder& order) {
        helped->was_called = true;
        check(command, order);
    };
    try {
        SourceHelper::Port port =
            co_await SourceHelper::add_copy(services.helpers, plan.source, acquisition, "");
        auto running = run_helped(services, plan, std::move(port), on_open);
        helped->result = co_await run_on(plan.target.route->executor(), std::move(running));
    } catch (const proto::Failure& failure) {
        helped->result.emplace().failure = failure.what();
    }
    wake();
}

/// A line of sh that prints these bytes.
std::string print_command(std::string_view bytes) {
    std::string format;
    for (const char letter : bytes) {
        const auto byte = static_cast<unsigned char>(letter);
        const bool is_plain = proto::is_made_of({&letter, 1}, "./_ ");
        format += is_plain ? cat(letter) : cat('\\', byte >> 6, byte >> 3 & 7, byte & 7);
    }
    return cat("printf '", format, "'\n");
}

class CopyRun {
public:
    CopyRun(Caller& caller, Route& source, TransferTarget target, EventLog& events, const proto::Run& request,
            LeasedChannel session, std::shared_ptr<const Helped> helped)
        : caller_(caller), source_(source), target_(std::move(target)), events_(events),
          copy_(*request.remote_copy),
          about_(describe_copy(request.target, copy_.target, copy_.path, caller.pid())),
          helped_(std::move(helped)), shell_(std::move(session), request.target.host.connect_timeout),
          channel_(shell_.channel()), lease_(*shell_.session().lease) {
        shell_.send(script_head(request.command, helped_ ? helped_->remote_shell : ""));
        lease_.activity().kind = "command";
        lease_.activity().command = "rsync" + request.command;
        lease_.activity().wait_for(proto::Wait::command);
    }

    Task<std::uint32_t> run() {
        channel_.on_change(caller_.changed().waker());
        caller_.send(proto::Started{lease_.connection().negotiated().server_version});
        while (true) {
            const Time keepalive = lease_.keep_alive(channel_);
            send_file_list();
            read_source();
            shell_.flush();
            carry();
            pass_messages();
            if (const auto status = outcome()) {
                co_return *status;
            }
            const Time greeting = greeted_ ? never : shell_.greeting_deadline();
            const Time next_line = transfer_ ? progress_.show_if_due(transfer_->record(), caller_) : never;
            const Time next = std::min({keepalive, greeting, target_report_deadline_, next_line});
            co_await caller_.changed().wait(next);
        }
    }

private:
    /// The caller's stdin is the list for `--files-from`. It goes into the script, as the session's stdin is
    /// needed for the data.
    void send_file_list() {
        Caller::Inbox& inbox = caller_.inbox();
        for (shell_.flush(); !inbox.input.empty() && shell_.backlog() < max_script_backlog_bytes;
             shell_.flush()) {
            const auto piece = inbox.input.view().substr(0, list_piece_bytes);
            shell_.send(print_command(piece));
            caller_.take_input(piece.size());
        }
        if (inbox.input_ended && inbox.input.empty() && !std::exchange(script_complete_, true)) {
            shell_.send(cat("}\n", scripts::remote_copy));
        }
    }

    void read_source() {
        greeted_ = greeted_ || shell_.take_greeting();
        if (!greeted_ && shell_.will_not_greet() && channel_.error().empty()) {
            proto::fail("cannot copy from the source ", source_.address.text(), ": ", RemoteShell::no_shell);
        }
        if (const auto request = greeted_ && !transfer_ && !helped_ ? shell_.take_request() : std::nullopt) {
            TransferOrder order{source_.address, caller_.pid(), target_};
            try {
                approve(copy_, SshCall::parse(request->arguments).command, order);
            } catch (const proto::Failure&) {
                record_refusal(about_, caller_.origin());
                throw;
            }
            log::info("granted ", source_.address.text(), " an rsync with ", target_.route->address.text(),
                      " for pid ", caller_.pid());
            shell_.send("go\n");
            transfer_.emplace(source_.executor(), order, shell_.session(),
                              events_.transfer(about_, caller_.origin()), caller_.changed().waker());
        }
    }

    void carry() {
        if (transfer_ && (shell_.backlog() == 0 || channel_.gone())) {
            transfer_->move_bytes();
        }
        if (channel_.exited() || (transfer_ && transfer_->result() != nullptr)) {
            channel_.write_eof();
        }
    }

    /// The session's stderr holds rsync's stdout and stderr, with a NUL wherever one gives way to the other.
    /// Its window reopens only for what the caller has written, so a slow reader slows rsync.
    void pass_messages() {
        const std::size_t consumed = std::min(std::exchange(caller_.inbox().consumed, 0), unconfirmed_bytes_);
        unconfirmed_bytes_ -= consumed;
        channel_.consumed(consumed);
        for (proto::ByteQueue& queue = channel_.errors(); !queue.empty();) {
            const auto available = queue.view().substr(0, proto::max_frame_bytes);
            const auto text = available.substr(0, available.find('\0'));
            if (text.empty()) {
                on_stdout_ = !on_stdout_;
                channel_.consumed(1);
            } else {
                caller_.send(on_stdout_ ? FrameType::output : FrameType::error_output, text);
                unconfirmed_bytes_ += text.size();
            }
            queue.consume(std::max<std::size_t>(text.size(), 1));
        }
    }

    [[nodiscard]] const TransferResult* target_result() const {
        if (helped_) {
            return helped_->result ? &*helped_->result : nullptr;
        }
        return transfer_ ? transfer_->result() : nullptr;
    }

    /// As in rsync itself, the higher of the two ends' statuses.
    std::optional<std::uint32_t> outcome() {
        const TransferResult* target = target_result();
        const bool source_complete = channel_.eof() && channel_.exited();
        const std::string how_far =
            transfer_ && transfer_->record().bytes > 0 ? describe_loss(transfer_->record()) + ": " : "";
        if (target != nullptr && target->failure) {
            proto::fail(how_far, *target->failure);
        }
        const bool helper_will_tell = helped_ && Clock::now() < target_report_deadline_;
        if (!source_complete && !channel_.error().empty() && !helper_will_tell) {
            proto::fail(how_far, "lost the connection to the source ", source_.address.text(), ": ",
                        channel_.error());
        }
        if (!source_complete && !channel_.gone()) {
            return std::nullopt;
        }
        if (target != nullptr) {
            caller_.send(FrameType::error_output, helped_ ? "" : target->errors); // a helper has shown them
            return std::max(channel_.exit_code(), target->status);
        }
        if (channel_.exit_code() != 0 || helped_) {
            target_report_deadline_ = std::min(target_report_deadline_, Clock::now() + target_report_timeout);
        }
        const bool awaits_target =
            (transfer_ || (helped_ && helped_->was_called)) && Clock::now() < target_report_deadline_;
        return awaits_target ? std::nullopt : std::optional(channel_.exit_code());
    }

    Caller& caller_;
    Route& source_;
    const TransferTarget target_;
    EventLog& events_;
    const proto::RemoteCopy& copy_;
    const proto::TransferStatus about_;
    const std::shared_ptr<const Helped> helped_;
    ProgressLines progress_;
    RemoteShell shell_;
    Channel& channel_;
    Lease& lease_;
    std::optional<Transfer> transfer_;
    std::size_t unconfirmed_bytes_ = 0;
    Time target_report_deadline_ = never;
    bool script_complete_ = false;
    bool greeted_ = false;
    bool on_stdout_ = false;
};

/// Until it is cancelled. A daemon that is stopping would otherwise close the idle connection, and forget its
/// password, while the copy waits for the source.
Task<> keep_open(std::shared_ptr<Lease> lease) {
    lease->waive_keepalive();
    for (Condition nothing;;) {
        co_await nothing.wait();
    }
}

/// The caller will hear of a failure before anything has run.
Task<Job> log_in_to(TransferTarget target) {
    auto lease = co_await acquire_live(*target.route, target.acquisition);
    co_return Job(target.route->executor(), keep_open(std::move(lease)));
}

/// Null if the source cannot run a helper. The copy is then carried without one.
Task<std::shared_ptr<Helped>> start_helped(CopyServices& services, const HelpedCopy::Plan& plan,
                                           const AcquireRequest& acquisition, Job& job, Caller& caller) {
    // A failure to log in is the caller's to hear of, and says nothing about links.
    const auto login = co_await acquire_live(*plan.source, acquisition);
    const auto helped = std::make_shared<Helped>();
    job = Job(plan.source->executor(), help(services, plan, acquisition, helped, caller.changed().waker()));
    while (helped->remote_shell.empty() && !helped->result) {
        co_await caller.changed().wait();
    }
    if (!helped->remote_shell.empty()) {
        co_return helped;
    }
    const std::string note = services.note_link_failure(
        plan.about, *plan.source, *plan.target.route,
        {cat(plan.about.from_name, " cannot link: ", helped->result->failure.value_or(""))});
    if (!note.empty()) {
        caller.tell(proto::Notice::Level::info, "broker: " + note);
    }
    co_return nullptr;
}

} // namespace

Task<std::uint32_t> run_remote_copy(std::shared_ptr<Caller> caller, Route& source, AcquireRequest acquisition,
                                    CopyServices& services, const proto::Run& request) {
    const proto::RemoteCopy& wanted = *request.remote_copy;
    TransferTarget target{services.pool.route_to(request.remote_copy->target), acquisition};
    target.acquisition.target = request.remote_copy->target;
    Job target_login;
    if (target.acquisition.target.reuse) {
        target_login = co_await run_on(target.route->executor(), log_in_to(target));
    }
    std::shared_ptr<Helped> helped;
    Job helping;
    // A private connection would take a login for each session.
    if (wanted.source_side.may_link && source.shared && services.tries_link(source, *target.route)) {
        const HelpedCopy::Plan plan{
            .source = source.shared_from_this(),
            .target = target,
            .about = describe_copy(request.target, wanted.target, wanted.path, caller->pid()),
            .source_side = wanted.source_side,
            .approve = std::bind_front(approve, wanted),
            .caller = caller,
            .tells_source_of_failure = false};
        helped = co_await start_helped(services, plan, acquisition, helping, *caller);
    }
    LeasedChannel session = co_await open_delegating_session(source, acquisition, sessions_per_copy);
    CopyRun copy(*caller, source, target, services.events, request, std::move(session), helped);
    co_return co_await copy.run();
}

} // namespace broker
