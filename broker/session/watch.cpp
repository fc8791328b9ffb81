#include "broker/session/watch.hpp"

#include "broker/log/log.hpp"

namespace broker {
namespace {

constexpr Duration stall_timeout = 4s;
/// An SFTP server's first packet, after its length.
constexpr std::string_view sftp_version_3{"\2\0\0\0\3", 5};
/// What sshd writes in place of running a command, after the login's own messages.
constexpr std::string_view expiry_refusal =
    "WARNING: Your password has expired.\nPassword change required but no TTY available.\n";
constexpr std::string_view expiry_on_terminal =
    "WARNING: Your password has expired.\r\nYou must change your password now";
constexpr std::size_t max_login_message_bytes = 16 << 10;

/// An expiry shows in every session of a connection, so after one without it, the signs are a command's own.
bool may_show_expiry(const Lease& lease) {
    return lease.connection().is_openssh() && !lease.pooled().has_run_command;
}

} // namespace

SessionWatch::SessionWatch(Route& route, const LeasedChannel& session, const proto::Run& request,
                           std::function<std::string()> explain_stall)
    : route_(route), lease_(*session.lease), channel_(*session.channel), request_(request),
      explain_stall_(std::move(explain_stall)) {}

void SessionWatch::saw_output(std::string_view bytes) {
    const bool is_sftp = request_.kind == proto::Run::Kind::subsystem && request_.command == "sftp";
    if (!std::exchange(output_began_, true) && is_sftp && bytes.find(sftp_version_3) == 4) {
        lease_.pooled().spares.saw_sftp(request_.variables, Clock::now());
        lease_.wake_route();
    }
    note_text(bytes, request_.terminal.has_value());
}

void SessionWatch::saw_errors(std::string_view bytes) {
    note_text(bytes, true);
}

void SessionWatch::note_text(std::string_view bytes, bool may_be_sshds) {
    if (may_be_sshds && may_show_expiry(lease_) && !password_expired_ &&
        first_messages_.size() < max_login_message_bytes) {
        first_messages_ += bytes.substr(0, max_login_message_bytes);
        if (request_.terminal && proto::contains(first_messages_, expiry_on_terminal)) {
            on_password_expired();
        }
    }
    lease_.activity().received(bytes);
}

/// A subsystem's stderr is thrown away, so there an expiry shows only as a silent failure.
void SessionWatch::saw_end() {
    const bool is_silent =
        request_.kind == proto::Run::Kind::subsystem && lease_.activity().bytes_received == 0;
    const bool was_refused =
        channel_.exit_status() == 1 && (is_silent || first_messages_.ends_with(expiry_refusal));
    if (was_refused && may_show_expiry(lease_)) {
        on_password_expired();
    } else if (channel_.exited() && !password_expired_) {
        lease_.pooled().has_run_command = true;
    }
}

/// sshd decides that at login, and then refuses every command on the connection, whatever changes.
void SessionWatch::on_password_expired() {
    password_expired_ = true;
    log::info("the password of ", route_.address.text(),
              " has expired, so its connection takes no more commands");
    lease_.pooled().state().lifetime.retire();
    lease_.wake_route();
    // On a terminal, sshd goes on to run passwd.
    if (request_.terminal) {
        route_.login.forget_passwords();
    }
}

Time SessionWatch::next_stall_check() const {
    const Activity& activity = lease_.activity();
    const bool at_prompt = activity.at_password_prompt || activity.at_host_key_question;
    return at_prompt ? std::max(activity.last_traffic, last_stall_check_) + stall_timeout : never;
}

std::string SessionWatch::stall() {
    if (Clock::now() < next_stall_check()) {
        return "";
    }
    last_stall_check_ = Clock::now();
    return explain_stall_();
}

} // namespace broker
