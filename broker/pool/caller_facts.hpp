#pragma once

#include "broker/connect/login.hpp"
#include "broker/hostkeys/host_key.hpp"

namespace broker {

/// What only a caller's client can find out, and fit depends on. Each fact costs a question, so it is learnt
/// only once a held connection makes it matter.
class CallerFacts {
public:
    /// A host on the caller's route, and what a held connection found there.
    struct Question {
        const proto::Host& host;
        Hop hop;
        bool needs_principal = false;
    };

    [[nodiscard]] bool can_answer(const Question& question) const;
    /// Fails as the caller's KnownHostsCommand does.
    Task<> learn(const Question& question, Prompter& client, KnownHostsCache& known_hosts);

    /// Empty with no valid ticket, or if it was never needed.
    [[nodiscard]] std::string principal(const proto::Host& host) const;
    /// The caller's own verdict on the hop's key.
    [[nodiscard]] HostKeyCheck::Verdict judge(const Question& question, KnownHostsCache& known_hosts) const;

    /// Equal for callers with the same facts.
    [[nodiscard]] std::string signature() const;

    /// See LoginRequest.
    std::string listed_keys;

private:
    [[nodiscard]] bool lacks_principal(const Question& question) const;
    [[nodiscard]] bool lacks_listing(const Question& question) const;

    std::map<std::string, std::string> principals_; ///< by GSSAPIClientIdentity
    std::map<std::string, std::string> listings_;   ///< KnownHostsCommand's output, by host and key
};

} // namespace broker
