#include "broker/pool/pooled_connection.hpp"

#include "broker/auth/kerberos_login.hpp"
#include "broker/connect/host_trust.hpp"

namespace broker {

ConnectionHealth PooledConnection::health() const {
    const Multiplexer& channels = connection().channels();
    return {connection().silent(),
            connection().closed(),
            {channels.open_sessions(), channels.peak_sessions(), channels.closed_sessions()}};
}

bool PooledConnection::needs_more(const proto::Host& caller, const CallerFacts& facts) const {
    const bool lacks_principal =
        caller.authentication.kerberos.enabled && !login.credentials.principal.empty() && !facts.principal;
    const bool lacks_output = !caller.trust.command.empty() &&
                              !facts.known_hosts_commands.contains(connection().negotiated().host_key);
    return lacks_principal || lacks_output;
}

Task<> PooledConnection::learn(const proto::Host& caller, Prompter& client, CallerFacts& facts,
                               KnownHostsCache& known_hosts) const {
    if (caller.authentication.kerberos.enabled && !login.credentials.principal.empty() && !facts.principal) {
        facts.principal = co_await kerberos_principal(client, caller.authentication.kerberos);
    }
    const std::string& key = connection().negotiated().host_key;
    if (!caller.trust.command.empty() && !facts.known_hosts_commands.contains(key)) {
        const HostKeyCheck check(caller, known_hosts);
        std::string output = co_await run_known_hosts_command(client, check, key);
        facts.known_hosts_commands[key] = std::move(output);
    }
}

Fit PooledConnection::fit(const proto::Host& caller, const CallerFacts& facts,
                          KnownHostsCache& known_hosts) const {
    const Negotiated& agreed = connection().negotiated();
    if (needs_more(caller, facts) ||
        !is_compatible(caller, origin.host, login.credentials, agreed, facts.principal.value_or(""))) {
        return {};
    }
    try {
        HostKeyCheck check(caller, known_hosts);
        if (!caller.trust.command.empty()) {
            check.add_lines(facts.known_hosts_commands.at(agreed.host_key));
        }
        return fit_by_trust(check.judge(agreed.host_key, login.address));
    } catch (const proto::Failure&) {
        return {}; // the caller's own login will report its unreadable file
    }
}

void PooledConnection::record_host_key(const proto::Host& caller, KnownHostsCache& known_hosts) const {
    const HostKeyCheck known(caller, known_hosts);
    const std::string& key = connection().negotiated().host_key;
    // Callers that were served together all found it new.
    const bool still_new = known.judge(key, login.address).action == HostKeyAction::accept_and_record;
    if (still_new && known.may_record(login.has_password_command)) {
        known.record(key, login.address);
    }
}

/// The opener's interval keeps a firewall's state alive. But its short timeout must not cost later callers
/// the connection.
proto::Keepalive PooledConnection::own_keepalive() const {
    proto::Keepalive policy = origin.host.keepalive;
    if (const proto::Keepalive usual; policy.interval > 0s) {
        const auto probes_in_usual_timeout = usual.interval * usual.count_max / policy.interval;
        policy.count_max = std::max(policy.count_max, static_cast<std::uint32_t>(probes_in_usual_timeout));
    }
    return policy;
}

Time PooledConnection::keep_alive() {
    std::optional<Time> next = connection().keep_alive(own_keepalive());
    for (const ConnectionUser& user : users) {
        if (const auto own = user.abandoned ? std::nullopt : connection().keep_alive(user.keepalive)) {
            next = std::min(next.value_or(never), *own);
        }
    }
    if (!next) {
        connection().close(connection().timeout_text());
    }
    return std::min(next.value_or(never), connection().maintain_keys());
}

void PooledConnection::check_not_dismissed() const {
    if (dismissed) {
        proto::fail("the wait for ", origin.host.endpoint.address().text(),
                    " ended: ", connection().why_closed());
    }
}

void PooledConnection::check_life(Time now) {
    constexpr Duration quiet_limit = 5s;
    const Time last_heard = connection().last_heard();
    if (now < std::max(last_heard, life_checked_) + quiet_limit || connection().silent() || !rebuildable()) {
        return;
    }
    if (last_heard < life_checked_) {
        connection().mark_silent();
    } else {
        life_checked_ = now;
        connection().probe();
    }
}

void PooledConnection::on_closed() {
    attachments_.clear();
    spares = {};
}

} // namespace broker
