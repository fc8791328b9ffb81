#include "broker/pool/pooled_connection.hpp"

#include "broker/hostkeys/host_key.hpp"

namespace broker {
namespace {

bool all_in(const proto::Strings& names, const proto::Strings& allowed) {
    return std::ranges::all_of(names, [&](const auto& name) { return proto::has(allowed, name); });
}

} // namespace

bool PooledConnection::has_identity_for(const proto::Host& caller) const {
    const Credentials& used = login.credentials;
    const bool allows_key =
        proto::has(caller.authentication.methods, "publickey") &&
        all_in(origin.host.authentication.key_algorithms, caller.authentication.key_algorithms);
    const bool same = caller.identity == origin.host.identity && (allows_key || !used.used_key);
    if (!caller.authentication.own_key_only) {
        return same || used.used_secret;
    }
    return used.used_key &&
           (same || (used.used_secret && proto::has(caller.identity.key_files, used.key_file)));
}

bool PooledConnection::has_algorithms_for(const proto::Algorithms& allowed) const {
    const Negotiated& agreed = connection().negotiated();
    return proto::has(allowed.key_exchanges, agreed.key_exchange) &&
           proto::has(allowed.host_keys, agreed.host_key_algorithm) &&
           all_in(agreed.ciphers, allowed.ciphers) && all_in(agreed.macs, allowed.macs);
}

Fit PooledConnection::judge_host_key(const proto::Host& caller, KnownHostsCache& known_hosts) const {
    try {
        const auto verdict =
            HostKeyCheck(caller, known_hosts).judge(connection().negotiated().host_key, login.address);
        return {.may_use = verdict.trusts_key() || verdict.action == HostKeyAction::accept_with_suspicion,
                .may_forward = verdict.trusts_key(),
                .host_key_is_new = verdict.action == HostKeyAction::accept_and_record};
    } catch (const proto::Failure&) {
        return {}; // the caller's own login will report its unreadable file
    }
}

Fit PooledConnection::fit(const proto::Host& caller, KnownHostsCache& known_hosts) const {
    const bool same_agent = caller.is_jump || caller.forwarded_agent == origin.host.forwarded_agent;
    const bool matches = same_agent && has_identity_for(caller) && has_algorithms_for(caller.algorithms);
    return matches ? judge_host_key(caller, known_hosts) : Fit();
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

/// The opener's interval keeps a firewall's state alive. But its impatience must not cost later callers the
/// connection.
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
    for (const Lease* lease : leases) {
        if (const auto own = lease->abandoned() ? std::nullopt : connection().keep_alive(lease->keepalive)) {
            next = std::min(next.value_or(never), *own);
        }
    }
    if (!next) {
        connection().close(connection().timeout_text());
    }
    return next.value_or(never);
}

bool PooledConnection::is_well_known() const {
    return connection().is_openssh() || proto::contains(connection().negotiated().server_version, "dropbear");
}

bool PooledConnection::drops_unstarted_sessions() const {
    const std::string& version = connection().negotiated().server_version;
    return version.starts_with("SSH-2.0-dropbear") && version < "SSH-2.0-dropbear_2025";
}

std::size_t PooledConnection::sessions() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(leases, [](const Lease* lease) { return lease->use() != Use::tunnel; }));
}

bool PooledConnection::busy() const {
    return std::ranges::any_of(leases, [](const Lease* lease) { return !lease->abandoned(); });
}

proto::ConnectionStatus PooledConnection::describe(bool whole_commands) const {
    proto::ConnectionStatus status{.state = connection().silent() ? "silent"
                                            : lifetime.retired    ? "retiring"
                                                                  : "ready",
                                   .auth = login.credentials.methods,
                                   .cipher = connection().negotiated().ciphers.front(),
                                   .age = age_of(lifetime.opened),
                                   .quiet = age_of(connection().last_heard()),
                                   .round_trip = std::chrono::duration_cast<std::chrono::microseconds>(
                                       connection().channels().round_trip()),
                                   .slots_used = static_cast<std::uint32_t>(sessions()),
                                   .bytes_sent = connection().bytes_sent(),
                                   .bytes_received = connection().bytes_received(),
                                   .logins_saved = callers - std::min<std::uint64_t>(callers, 1)};
    for (const Lease* lease : leases) {
        if (!lease->activity.kind.empty()) {
            status.channels.push_back(lease->activity.describe(whole_commands));
        }
    }
    return status;
}

Lease::Lease(std::shared_ptr<PooledConnection> pooled, Use use, std::function<void()> wake_route)
    : pooled_(std::move(pooled)), use_(use), wake_route_(std::move(wake_route)) {
    pooled_->leases.push_back(this);
}

Lease::~Lease() {
    abandon();
    std::erase(pooled_->leases, this);
}

std::shared_ptr<Lease> Lease::for_tunnel() const {
    auto lease = std::make_shared<Lease>(pooled_, Use::tunnel, wake_route_);
    lease->may_forward = may_forward;
    lease->keepalive = keepalive;
    return lease;
}

void Lease::abandon() {
    if (!abandoned()) {
        pooled_->lifetime.last_used = abandoned_since_ = Clock::now();
        activity.waiting_for = "caller gone, command still running";
        activity.at_password_prompt = false;
    }
    wake_route_();
}

} // namespace broker
