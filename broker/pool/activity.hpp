#pragma once

#include "broker/async/clock.hpp"
#include "broker/log/audit.hpp"
#include "proto/status.hpp"

namespace broker {

/// What a caller does with its place on a connection, for `broker status`.
struct Activity {
    std::string kind;
    std::uint32_t pid = 0;
    audit::Subject subject;
    bool may_serve_others = false; ///< as a tunnel under another route's connection does
    bool has_outlived_run = false; ///< the run of `broker with` that it began in is over
    std::string command;
    proto::Wait wait = proto::Wait::nothing;
    std::string wait_detail;
    Time since = Clock::now();
    Time last_traffic = since;
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
    bool at_password_prompt = false;
    bool at_host_key_question = false;

    void wait_for(proto::Wait what, std::string detail = "") {
        wait = what;
        wait_detail = std::move(detail);
    }

    /// For bytes that are not a command's output.
    void carried(std::size_t out, std::size_t in) {
        bytes_sent += out;
        bytes_received += in;
    }
    void sent(std::size_t size);
    void received(std::string_view output);

    /// Without `whole_command` only the program is named, as the rest can hold secrets.
    [[nodiscard]] proto::ChannelStatus describe(bool whole_command) const;
};

/// The first word that is not an assignment, without its folder. `sh` unless that is plain to see.
std::string program_of(std::string_view command);

} // namespace broker
