#include "broker/pool/fit.hpp"

namespace broker {
namespace {

bool all_in(const proto::Strings& names, const proto::Strings& allowed) {
    return std::ranges::all_of(names, [&](const auto& name) { return proto::has(allowed, name); });
}

bool has_identity(const proto::Host& caller, const proto::Host& opener, const Credentials& used) {
    const bool allows_key =
        proto::has(caller.authentication.methods, "publickey") &&
        all_in(opener.authentication.key_algorithms, caller.authentication.key_algorithms);
    const bool same_identity = caller.identity == opener.identity && (allows_key || !used.used_key);
    if (!caller.authentication.own_key_only) {
        // A password or a code proves the account itself, whatever keys a caller has.
        return same_identity || used.used_secret;
    }
    const bool own_key_helped = used.used_secret && proto::has(caller.identity.key_files, used.key_file);
    return used.used_key && (same_identity || own_key_helped);
}

bool allows(const proto::Algorithms& allowed, const Negotiated& agreed) {
    return proto::has(allowed.key_exchanges, agreed.key_exchange) &&
           proto::has(allowed.host_keys, agreed.host_key_algorithm) &&
           all_in(agreed.ciphers, allowed.ciphers) && all_in(agreed.macs, allowed.macs);
}

} // namespace

bool is_compatible(const proto::Host& caller, const proto::Host& opener, const Credentials& used,
                   const Negotiated& agreed) {
    const bool same_agent = caller.is_jump || caller.forwarded_agent == opener.forwarded_agent;
    return same_agent && has_identity(caller, opener, used) && allows(caller.algorithms, agreed);
}

Fit fit_by_trust(const HostKeyCheck::Verdict& verdict) {
    return {.may_use = verdict.trusts_key() || verdict.action == HostKeyAction::accept_with_suspicion,
            .may_forward = verdict.trusts_key(),
            .host_key_is_new = verdict.action == HostKeyAction::accept_and_record};
}

} // namespace broker
