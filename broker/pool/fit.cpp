#include "broker/pool/fit.hpp"

#include "broker/hostkeys/public_key.hpp"

namespace broker {
namespace {

bool all_in(const proto::Strings& names, const proto::Strings& allowed) {
    return std::ranges::all_of(names, [&](const auto& name) { return proto::has(allowed, name); });
}

bool has_identity(const proto::Host& caller, const proto::Host& opener, const Credentials& used) {
    const bool allows_key =
        proto::has(caller.authentication.methods, "publickey") &&
        all_in(opener.authentication.key_algorithms, caller.authentication.key_algorithms);
    const bool same_identity = caller.identity.is_same_as(opener.identity) && (allows_key || !used.used_key);
    if (!caller.authentication.own_key_only) {
        // A password or a code proves the account itself, whatever keys a caller has.
        return same_identity || used.used_secret || (!used.used_key && !used.principal.empty());
    }
    const bool own_key_helped = used.used_secret && proto::has(caller.identity.key_files, used.key_file);
    return used.used_key && (same_identity || own_key_helped);
}

/// Delegated tickets are there for every command on a connection, or for none.
bool has_principal(const proto::Kerberos& caller, const std::string& principal, const proto::Kerberos& opener,
                   const Credentials& used) {
    if (used.principal.empty()) {
        const bool would_delegate = caller.enabled && caller.delegates && !principal.empty();
        return !(would_delegate && used.passed_over_kerberos);
    }
    return caller.enabled && principal == used.principal && caller.delegates == opener.delegates;
}

bool allows(const proto::Host& caller, const Negotiated& agreed) {
    const proto::Algorithms& allowed = caller.algorithms;
    // Its trust then goes by the key inside the certificate.
    const bool allows_host_key = proto::has(allowed.host_keys, agreed.host_key_algorithm) ||
                                 proto::has(allowed.host_keys, plain_algorithm(agreed.host_key_algorithm));
    return proto::has(allowed.key_exchanges, agreed.key_exchange) && allows_host_key &&
           all_in(agreed.ciphers, allowed.ciphers) && all_in(agreed.macs, allowed.macs);
}

} // namespace

bool depends_on_principal(const proto::Host& caller, const Credentials& used) {
    return !used.principal.empty() || (used.passed_over_kerberos && caller.authentication.kerberos.delegates);
}

bool is_compatible(const proto::Host& caller, const proto::Host& opener, const Credentials& used,
                   const Negotiated& agreed, const std::string& principal) {
    const bool same_agent = caller.is_jump || caller.forwarded_agent == opener.forwarded_agent;
    return same_agent && has_identity(caller, opener, used) && allows(caller, agreed) &&
           has_principal(caller.authentication.kerberos, principal, opener.authentication.kerberos, used);
}

Fit fit_by_trust(const HostKeyCheck::Verdict& verdict) {
    return {.may_use = verdict.trusts_key() || verdict.action == HostKeyAction::accept_with_suspicion,
            .may_forward = verdict.trusts_key(),
            .host_key_is_new = verdict.action == HostKeyAction::accept_and_record};
}

} // namespace broker
