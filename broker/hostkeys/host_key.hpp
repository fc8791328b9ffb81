#pragma once

#include "broker/hostkeys/certificate.hpp"
#include "broker/hostkeys/known_hosts_cache.hpp"
#include "proto/target.hpp"

namespace broker {

enum class HostKeyStatus : std::uint8_t { known, unknown, changed, revoked };

enum class HostKeyAction : std::uint8_t {
    accept,
    accept_and_record,
    accept_with_suspicion, ///< changed, under StrictHostKeyChecking=no: keys only, and no forwarding
    ask,
    refuse,
    leave_to_openssh, ///< DNS may vouch for it, or a key of a type that only OpenSSH has
};

/// What one caller's known_hosts files say about a server, and what that caller's policy makes of it.
class HostKeyCheck {
public:
    struct Verdict {
        HostKeyStatus status = HostKeyStatus::unknown;
        HostKeyAction action = HostKeyAction::refuse;
        bool in_user_file = false;
        std::string complaint; ///< why it is not simply accepted
        bool by_authority = false;
        /// Why a trusted authority's certificate was of no use, so that the plain key was judged instead.
        std::string certificate_fault;
        /// Under CheckHostIP, that the files give the address another key.
        std::string address_conflict;

        [[nodiscard]] bool trusts_key() const {
            return action == HostKeyAction::accept || action == HostKeyAction::accept_and_record;
        }
    };

    /// Looks the host up in the files. Both must outlive the check.
    HostKeyCheck(const proto::Host& host, KnownHostsCache& files);

    /// Adds what KnownHostsCommand printed.
    void add_lines(const std::string& text);

    /// KnownHostsCommand's words for a key, or before the key is known.
    [[nodiscard]] proto::Strings command_for(const std::string& key = "") const;

    /// Whether making a check would take no time worth a thread.
    static bool is_quick(const proto::Host& host, KnownHostsCache& files);

    /// The caller's host key algorithms, with those first for which a key is known.
    [[nodiscard]] proto::Strings ordered_algorithms() const;

    /// `key` may be a certificate. `address` is the server's, in numbers, for CheckHostIP. It is empty behind
    /// a proxy.
    [[nodiscard]] Verdict judge(const std::string& key, const std::string& address) const;

    /// A key in known_hosts gets password_command's password, so a caller that takes any key must not put it
    /// there.
    [[nodiscard]] bool may_record(bool has_password_command) const {
        return !has_password_command || host_.trust.strictness != proto::Strictness::no;
    }

    /// Adds the key, without any certificate, to the first user file, under the name and the address that
    /// lack it. Gives the first of those. Fails if it cannot.
    std::string record(const std::string& key, const std::string& address) const;

    /// The name that the files know the server by.
    [[nodiscard]] const std::string& name() const { return name_; }

    /// Whether CheckHostIP applies to this address.
    [[nodiscard]] bool checks(const std::string& address) const;

private:
    struct Entry : KnownHost {
        bool in_user_file = false;
    };

    [[nodiscard]] std::vector<Entry> find(const std::string& name) const;
    [[nodiscard]] Verdict look_up(const std::string& key) const;
    [[nodiscard]] bool needs_other_key_type(const std::string& key) const;
    void check_address(const std::string& key, const std::string& address, Verdict& verdict) const;
    [[nodiscard]] std::optional<Verdict> refuse_outright(const std::string& key) const;
    [[nodiscard]] std::optional<Verdict> judge_certificate(const Certificate& certificate,
                                                           const std::string& key) const;
    [[nodiscard]] Verdict judge_plain(const std::string& key, const std::string& address) const;
    [[nodiscard]] bool allows_type(const std::string& type, bool as_certificate) const;
    [[nodiscard]] bool has_authority() const;
    static Verdict compare(const std::vector<Entry>& entries, const std::string& key,
                           const std::string& name);

    const proto::Host& host_;
    KnownHostsCache& files_;
    std::string name_;
    std::vector<Entry> entries_;
    std::vector<Entry> portless_entries_;
};

} // namespace broker
