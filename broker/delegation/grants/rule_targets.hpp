#pragma once

#include "broker/caller/caller.hpp"
#include "broker/delegation/transport/transfer.hpp"
#include "broker/pool/pool.hpp"

/// Which targets the `[[delegate]]` rules let a source reach.
namespace broker {

/// Whether a rule's target covers an account that goes by these names.
bool covers(const proto::Address& target, const proto::Strings& names, const std::string& user,
            std::uint16_t port);

/// Finds what a source means by `asked`, among the held connections that the rules cover, and then among
/// the targets that they name literally, as `caller` resolves them. Nothing if the rules do not cover it.
/// Fails, with what to do about it, if they do but it cannot be used.
Task<std::optional<TransferTarget>> find_target(Pool& pool, Caller& caller, const proto::Host& source,
                                                const std::vector<DelegateRule>& rules, proto::Address asked);

/// Whether a rule lets the source reach the target, under any name that its route goes by.
bool rules_cover(Pool& pool, const proto::Host& source, const proto::Target& target);

/// The parts of the rules that match none of these routes.
std::vector<proto::UnmatchedRule> unmatched_rules(const Settings& settings,
                                                  const std::vector<std::shared_ptr<Route>>& routes);

/// " (the broker holds ...)" for connections to the same host under another user or port.
std::string near_matches(const Pool& pool, const proto::Address& asked);

} // namespace broker
