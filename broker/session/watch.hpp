#pragma once

#include "broker/pool/leased_channel.hpp"

namespace broker {

/// Reads what a session prints for the few signs that the daemon acts on: an expired password, a server that
/// speaks SFTP, and a prompt that nobody will answer. The relay itself passes the bytes on unread.
class SessionWatch {
public:
    /// `explain_stall` is asked once the output has stood at a prompt for some seconds.
    SessionWatch(Route& route, const LeasedChannel& session, const proto::Run& request,
                 std::function<std::string()> explain_stall);

    void saw_output(std::string_view bytes);
    void saw_errors(std::string_view bytes);
    void saw_end();

    /// When to call stall() next.
    [[nodiscard]] Time next_stall_check() const;
    /// Why the command should be ended. Empty to let it go on.
    std::string stall();

private:
    void note_text(std::string_view bytes, bool may_be_sshds);
    void on_password_expired();

    Route& route_;
    Lease& lease_;
    const Channel& channel_;
    const proto::Run& request_;
    std::function<std::string()> explain_stall_;
    std::string first_messages_;
    Time last_stall_check_;
    bool output_began_ = false;
    bool password_expired_ = false;
};

} // namespace broker
