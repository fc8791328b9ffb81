#include "broker/pool/pooled_connection.hpp"

namespace broker {

void PooledConnection::observe() const {
    const Multiplexer& channels = connection().channels();
    const SessionCounts counts{channels.open_sessions(), channels.peak_sessions(),
                               channels.closed_sessions()};
    state().observe({connection().silent(), connection().closed(), counts});
}

std::vector<Hop> PooledConnection::hops() const {
    std::vector<Hop> all = login.jumps;
    const Credentials& own = login.credentials;
    const bool took_typed_secret = own.needs_person || (own.used_secret && !login.has_password_command);
    all.push_back({connection().negotiated().host_key, login.address, own.principal, took_typed_secret});
    return all;
}

std::vector<CallerFacts::Question> PooledConnection::questions_for(const proto::Target& caller) const {
    std::vector<CallerFacts::Question> questions;
    const std::vector<Hop> all = hops();
    for (std::size_t index = 0; index < caller.jumps.size(); ++index) {
        questions.push_back({caller.jumps[index], all.at(index), !all.at(index).principal.empty()});
    }
    questions.push_back({caller.host, all.back(), depends_on_principal(caller.host, login.credentials)});
    return questions;
}

bool PooledConnection::needs_more(const proto::Target& caller, const CallerFacts& facts) const {
    return !std::ranges::all_of(questions_for(caller), std::bind_front(&CallerFacts::can_answer, &facts));
}

Task<> PooledConnection::learn(const proto::Target& caller, Prompter& client, CallerFacts& facts,
                               KnownHostsCache& known_hosts) const {
    for (const auto questions = questions_for(caller); const auto& question : questions) {
        co_await facts.learn(question, client, known_hosts);
    }
}

Fit PooledConnection::fit(const proto::Target& caller, const CallerFacts& facts,
                          KnownHostsCache& known_hosts) const {
    if (needs_more(caller, facts) ||
        !is_compatible(caller.host, origin.host, login.credentials, connection().negotiated(),
                       facts.principal(caller.host))) {
        return {};
    }
    const auto accepts_jump = [&](const CallerFacts::Question& jump) {
        const bool same_principal = !jump.needs_principal || facts.principal(jump.host) == jump.hop.principal;
        return same_principal && facts.judge(jump, known_hosts).trusts_key();
    };
    try {
        const auto questions = questions_for(caller);
        const HostKeyCheck::Verdict verdict = facts.judge(questions.back(), known_hosts);
        // The server may have renewed it, which only a new login can show.
        const bool certificate_has_lapsed = login.host_key_listed && !verdict.certificate_fault.empty() &&
                                            verdict.status != HostKeyStatus::known;
        if (certificate_has_lapsed || !std::all_of(questions.begin(), questions.end() - 1, accepts_jump)) {
            return {};
        }
        return fit_by_trust(verdict);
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
/// the connection, and its long one need not keep a dead connection that can be made again.
proto::Keepalive PooledConnection::own_keepalive() const {
    proto::Keepalive policy = origin.host.keepalive;
    if (const proto::Keepalive usual; policy.interval > 0s) {
        const auto probes_in_usual_timeout = usual.interval * usual.count_max / policy.interval;
        policy.count_max =
            std::max(rebuildable() ? std::min(policy.count_max, usual.count_max) : policy.count_max,
                     static_cast<std::uint32_t>(probes_in_usual_timeout));
    }
    return policy;
}

Time PooledConnection::keep_alive() {
    constexpr Duration longest_retry_pause = 150s;
    std::optional<Time> next = connection().keep_alive(own_keepalive());
    for (const ConnectionUser& user : users) {
        const bool has_caller = state().leases.at(user.lease).has_caller();
        if (const auto own = has_caller ? connection().keep_alive(user.keepalive) : std::nullopt) {
            next = std::min(next.value_or(never), *own);
        }
    }
    // An outage would have ended for this connection too, once TCP had tried again.
    const bool is_left_behind = newer_login && connection().last_heard() < *newer_login &&
                                Clock::now() - *newer_login > longest_retry_pause;
    if (!next || (is_left_behind && connection().silent())) {
        connection().close(connection().timeout_text());
    }
    connection().allow_compression(std::ranges::any_of(users, &ConnectionUser::wants_compression));
    return std::min(next.value_or(never), connection().maintain_keys());
}

Time PooledConnection::refill_spares(const std::function<void()>& wake) {
    if (!state().in_service() || state().health.silent || !connection().is_openssh()) {
        return never;
    }
    const std::size_t slots = std::min(state().session_limit(Clock::now()), usual_max_sessions);
    const std::size_t room = slots - std::min(slots, state().sessions());
    return spares.refill(connection().channels(), state().sessions(), room, wake, Clock::now());
}

bool PooledConnection::has_master_besides(const std::string& control_path) const {
    return std::ranges::any_of(masters, [&](const std::string& path) {
        return path != control_path && ::access(path.c_str(), F_OK) == 0;
    });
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
