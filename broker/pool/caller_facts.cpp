#include "broker/pool/caller_facts.hpp"

#include "broker/auth/kerberos_login.hpp"
#include "broker/connect/host_trust.hpp"

namespace broker {
namespace {

std::string subject_of(const CallerFacts::Question& question) {
    return proto::encode(question.host.endpoint) + question.hop.host_key;
}

} // namespace

bool CallerFacts::lacks_principal(const Question& question) const {
    const proto::Kerberos& kerberos = question.host.authentication.kerberos;
    return question.needs_principal && kerberos.enabled && !principals_.contains(kerberos.client_identity);
}

bool CallerFacts::lacks_listing(const Question& question) const {
    return !question.host.trust.command.empty() && !listings_.contains(subject_of(question));
}

bool CallerFacts::can_answer(const Question& question) const {
    return !lacks_principal(question) && !lacks_listing(question);
}

Task<> CallerFacts::learn(const Question& question, Prompter& client, KnownHostsCache& known_hosts) {
    if (lacks_principal(question)) {
        const proto::Kerberos& kerberos = question.host.authentication.kerberos;
        std::string principal = co_await kerberos_principal(client, kerberos);
        principals_[kerberos.client_identity] = std::move(principal);
    }
    if (lacks_listing(question)) {
        const HostKeyCheck check(question.host, known_hosts);
        std::string output = co_await run_known_hosts_command(client, check, question.hop.host_key);
        listings_[subject_of(question)] = std::move(output);
    }
}

std::string CallerFacts::principal(const proto::Host& host) const {
    const proto::Kerberos& kerberos = host.authentication.kerberos;
    const auto found = principals_.find(kerberos.client_identity);
    return kerberos.enabled && found != principals_.end() ? found->second : "";
}

HostKeyCheck::Verdict CallerFacts::judge(const Question& question, KnownHostsCache& known_hosts) const {
    HostKeyCheck check(question.host, known_hosts);
    if (!question.host.trust.command.empty()) {
        check.add_lines(listings_.at(subject_of(question)));
    }
    return check.judge(question.hop.host_key, question.hop.address);
}

std::string CallerFacts::signature() const {
    proto::Writer text;
    for (const auto* facts : {&principals_, &listings_}) {
        for (const auto& [subject, fact] : *facts) {
            text.string(subject).string(fact);
        }
    }
    return text.bytes();
}

} // namespace broker
