#pragma once

#include "broker/delegation/shim_host.hpp"
#include "broker/delegation/task_grant.hpp"

namespace broker {

/// Answers the calls that one command on a source makes to its shims, and carries those that a task or the
/// rules allow. Destroying it ends its transfers. It lives on the source's executor.
class CommandGrant {
public:
    /// Shared with the coroutines that serve the calls, which end a moment after the grant.
    struct State {
        Pool& pool;
        EventLog& events;
        std::shared_ptr<Caller> caller;
        std::shared_ptr<Route> source;
        AcquireRequest acquisition;
        bool attended;                   ///< see proto::Run
        std::shared_ptr<TaskGrant> task; ///< if there is one, the rules play no part
        std::vector<DelegateRule> rules;
        ShimHost shims{source, acquisition,
                       task ? ShimSet::for_task(source->address, task->as_other_user ? task->names.key : "")
                            : ShimSet::for_rules(source->address)};
        bool expired = false;
        bool used_task = false;
        std::string last_hint;
    };

    /// The shims must have been started.
    explicit CommandGrant(std::shared_ptr<State> state);

    /// The command to send in place of the caller's.
    [[nodiscard]] std::string wrap(const std::string& command) const;

    /// Why the latest call that went to the source's own ssh was not carried. Empty if none did.
    [[nodiscard]] const std::string& last_hint() const { return state_->last_hint; }

    /// Takes no new transfers. Those under way may still report how they ended.
    void expire() { state_->expired = true; }

private:
    std::shared_ptr<State> state_;
    Job server_;
};

} // namespace broker
