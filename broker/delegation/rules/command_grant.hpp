#pragma once

#include "broker/delegation/grants/rule_targets.hpp"
#include "broker/delegation/rules/shim_shell.hpp"
#include "broker/delegation/transport/transfer.hpp"

namespace broker {

/// Answers the calls that one command on a source makes to its shims, and carries those that the rules
/// allow. Destroying it ends its transfers. It lives on the source's executor.
class CommandGrant {
public:
    /// Shared with the coroutines that serve the calls, which end a moment after the grant.
    struct State {
        Pool& pool;
        EventLog& events;
        std::shared_ptr<Caller> caller;
        std::shared_ptr<Route> source;
        AcquireRequest acquisition;
        bool attended; ///< see proto::Run
        std::vector<DelegateRule> rules;
        ShimShell shims{source, acquisition, ShimSet::for_source(source->address)};
        bool expired = false;
        std::string last_hint;
    };

    /// The shims must have been started.
    explicit CommandGrant(std::shared_ptr<State> state);

    /// The command to send in place of the caller's.
    [[nodiscard]] std::string wrap(const proto::Run& request) const;

    /// Why the latest call that went to the source's own ssh was not carried. Empty if none did.
    [[nodiscard]] const std::string& last_hint() const { return state_->last_hint; }

    /// Takes no new transfers. Those under way may still report how they ended.
    void expire() { state_->expired = true; }

private:
    std::shared_ptr<State> state_;
    Job server_;
};

} // namespace broker
