#include "broker/delegation/delivery.hpp"

#include "broker/delegation/remote_shell.hpp"
#include "broker/delegation/rsync_command.hpp"
#include "broker/delegation/ssh_call.hpp"
#include "broker/delegation/transfer.hpp"
#include "broker/log/log.hpp"
#include "delegation_scripts.hpp"

namespace broker {
namespace {

using proto::cat;
using proto::FrameType;

constexpr std::size_t list_piece_bytes = 8 << 10;
constexpr std::size_t max_script_backlog_bytes = 256 << 10;
/// After rsync has failed on the source, for the target to give its own account.
constexpr Duration last_words_timeout = 5s;

/// What comes before scripts/deliver.sh, up to where the list of files begins.
std::string script_head(std::string_view command) {
    if (!command.starts_with(proto::Delivery::command_prefix)) {
        proto::fail("this daemon does not know that kind of copy");
    }
    return cat("printf '\\n%s\\n' ssh-broker-ready\n",
               "SSH_BROKER_SHIM=", proto::shell_quote(scripts::deliver_shim),
               "\nrun_rsync() { rsync --blocking-io --rsh=\"$RSYNC_RSH\"",
               command.substr(proto::Delivery::command_prefix.size()), "\n}\nfile_list() { :\n");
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

class Delivery {
public:
    Delivery(Caller& caller, Route& source, Destination target, Journal& journal, const proto::Run& request,
             Opened session)
        : caller_(caller), source_(source), target_(std::move(target)), journal_(journal),
          delivery_(*request.delivery), shell_(std::move(session), request.target.host.connect_timeout),
          channel_(shell_.channel()), lease_(*shell_.session().lease) {
        shell_.send(script_head(request.command));
        lease_.activity.kind = "command";
        lease_.activity.command = request.command;
        lease_.activity.waiting_for = "the command";
    }

    Task<std::uint32_t> run() {
        channel_.on_change(caller_.changed().waker());
        caller_.send(proto::Started{lease_.connection().negotiated().server_version});
        while (true) {
            const Time keepalive = lease_.connection().keep_alive(lease_.keepalive, channel_);
            send_file_list();
            read_source();
            shell_.flush();
            carry();
            pass_messages();
            if (const auto status = outcome()) {
                co_return *status;
            }
            const Time greeting = greeted_ ? never : shell_.greeting_deadline();
            co_await caller_.changed().wait(std::min(std::min(keepalive, greeting), last_words_deadline_));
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
            shell_.send(cat("}\n", scripts::deliver));
        }
    }

    void read_source() {
        greeted_ = greeted_ || shell_.take_greeting();
        if (!greeted_ && shell_.will_not_greet() && channel_.trouble().empty()) {
            proto::fail("cannot copy from the source ", source_.address.text(), ": ", RemoteShell::no_shell);
        }
        if (const auto request = greeted_ && !transfer_ ? shell_.take_request() : std::nullopt) {
            const auto command = RsyncCommand::parse(SshCall::parse(request->arguments).command);
            const TransferOrder order{
                source_.address, caller_.pid(), target_,
                command.rebuild({delivery_.rsync_path, delivery_.path, delivery_.arguments})};
            log::info("granted ", source_.address.text(), " an rsync with ", target_.route->address.text(),
                      " for pid ", caller_.pid());
            shell_.send("go\n");
            transfer_.emplace(source_.lane(), order, shell_.session(), journal_, caller_.changed().waker());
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

    /// As in rsync itself, the higher of the two ends' statuses.
    std::optional<std::uint32_t> outcome() {
        const TransferResult* target = transfer_ ? transfer_->result() : nullptr;
        const bool source_complete = channel_.eof() && channel_.exited();
        if (target != nullptr && target->failure) {
            proto::fail(*target->failure);
        }
        if (!source_complete && !channel_.trouble().empty()) {
            proto::fail("lost the connection to the source ", source_.address.text(), ": ",
                        channel_.trouble());
        }
        if (!source_complete && !channel_.gone()) {
            return std::nullopt;
        }
        if (target != nullptr) {
            caller_.send(FrameType::error_output, target->errors);
            return std::max(channel_.exit_code(), target->status);
        }
        if (channel_.exit_code() != 0) {
            last_words_deadline_ = std::min(last_words_deadline_, Clock::now() + last_words_timeout);
        }
        const bool awaits_target = transfer_ && Clock::now() < last_words_deadline_;
        return awaits_target ? std::nullopt : std::optional(channel_.exit_code());
    }

    Caller& caller_;
    Route& source_;
    const Destination target_;
    Journal& journal_;
    const proto::Delivery& delivery_;
    RemoteShell shell_;
    Channel& channel_;
    Lease& lease_;
    std::optional<Transfer> transfer_;
    std::size_t unconfirmed_bytes_ = 0;
    Time last_words_deadline_ = never;
    bool script_complete_ = false;
    bool greeted_ = false;
    bool on_stdout_ = false;
};

/// The caller will hear of a failure before anything has run.
Task<> log_in_to(Destination target) {
    co_await acquire_live(*target.route, target.demand);
}

} // namespace

Task<std::uint32_t> deliver(std::shared_ptr<Caller> caller, Route& source, Pool& pool, Journal& journal,
                            const proto::Run& request) {
    const proto::Target& far_end = request.delivery->target;
    const Destination target{pool.route_to(far_end),
                             {.target = far_end, .attendant = caller, .pid = caller->pid()}};
    if (far_end.reuse) {
        co_await run_on(target.route->lane(), log_in_to(target));
    }
    const Demand demand{.target = request.target, .attendant = caller, .pid = caller->pid()};
    Opened session = co_await open_carrier(source, demand);
    Delivery delivery(*caller, source, target, journal, request, std::move(session));
    co_return co_await delivery.run();
}

} // namespace broker
