#pragma once

#include "broker/caller/caller.hpp"
#include "broker/connect/login.hpp"
#include "broker/pool/placement.hpp"

namespace broker {

/// A caller's request for a place on a connection.
struct AcquireRequest {
    proto::Target target;
    std::shared_ptr<Prompter> prompter = std::make_shared<NoPrompter>();
    Use use = Use::command;
    std::size_t sessions_needed = 1; ///< see WaitingCaller
    std::uint32_t pid = 0;
    bool reports_queue = false; ///< see proto::Run
    bool returning = false;     ///< see WaitingCaller
    bool avoids_silent = false; ///< likewise
    std::optional<TrustedKey> trusted_key;
    std::optional<std::chrono::seconds> expires; ///< the login, counted from when the caller is served

    static AcquireRequest of(const std::shared_ptr<Caller>& caller, const proto::Target& target) {
        return {.target = target, .prompter = caller, .pid = caller->pid()};
    }
};

} // namespace broker
