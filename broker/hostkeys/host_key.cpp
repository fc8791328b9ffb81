#include "broker/hostkeys/host_key.hpp"

#include "broker/crypto/crypto.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "proto/base/failure.hpp"

namespace broker {
namespace {

using proto::cat;
using proto::Strictness;

std::string with_port(const std::string& host, std::uint16_t port) {
    return port == 22 ? host : cat('[', host, "]:", port);
}

bool is_loopback(std::string_view address) {
    return address.starts_with("127.") || address == "::1";
}

std::string name_in_files(const proto::Endpoint& endpoint) {
    return endpoint.host_key_alias.empty() ? with_port(endpoint.host, endpoint.port)
                                           : endpoint.host_key_alias;
}

HostKeyAction action_for_unknown_key(Strictness strictness) {
    switch (strictness) {
    case Strictness::ask: return HostKeyAction::ask;
    case Strictness::accept_new:
    case Strictness::no: return HostKeyAction::accept_and_record;
    default: return HostKeyAction::refuse;
    }
}

} // namespace

HostKeyCheck::HostKeyCheck(const proto::Host& host, KnownHostsCache& files)
    : host_(host), files_(files), name_(name_in_files(host.endpoint)), entries_(find(name_)) {
    const bool has_own_key = std::ranges::count(entries_, KnownHost::Marker::none, &Entry::marker) > 0;
    if (!has_own_key && host.endpoint.port != 22 && host.endpoint.host_key_alias.empty()) {
        portless_entries_ = find(host.endpoint.host);
    }
}

bool HostKeyCheck::is_quick(const proto::Host& host, KnownHostsCache& files) {
    const auto is_quick_file = [&](const std::string& path) {
        return files.is_quick(path, name_in_files(host.endpoint));
    };
    return std::ranges::all_of(host.trust.user_files, is_quick_file) &&
           std::ranges::all_of(host.trust.global_files, is_quick_file);
}

std::vector<HostKeyCheck::Entry> HostKeyCheck::find(const std::string& name) const {
    std::vector<Entry> entries;
    for (const auto* paths : {&host_.trust.user_files, &host_.trust.global_files}) {
        for (const auto& path : *paths) {
            for (auto& line : files_.find(path, name)) {
                entries.push_back({std::move(line), paths == &host_.trust.user_files});
            }
        }
    }
    return entries;
}

void HostKeyCheck::add_lines(const std::string& text) {
    KnownHosts lines("KnownHostsCommand");
    lines.update(text);
    for (auto& line : lines.find(name_)) {
        entries_.push_back({std::move(line)});
    }
}

proto::Strings HostKeyCheck::command_for(const std::string& key) const {
    const auto value_of = [&](char token) -> std::string {
        switch (token) {
        case 'H': return name_;
        case 'I': return key.empty() ? "ORDER" : "HOSTNAME";
        case 'K': return key.empty() ? "NONE" : to_base64(key);
        case 'f': return key.empty() ? "NONE" : fingerprint(key);
        case 't': return key.empty() ? "NONE" : key_type(key);
        default: return {token};
        }
    };
    proto::Strings words;
    for (const std::string& pattern : host_.trust.command) {
        std::string& word = words.emplace_back();
        for (std::size_t at = 0; at < pattern.size(); ++at) {
            const bool is_token = pattern[at] == '%' && at + 1 < pattern.size();
            word += is_token ? value_of(pattern[++at]) : cat(pattern[at]);
        }
    }
    return words;
}

bool HostKeyCheck::has_authority() const {
    return std::ranges::count(entries_, KnownHost::Marker::authority, &Entry::marker) > 0;
}

proto::Strings HostKeyCheck::ordered_algorithms() const {
    proto::Strings algorithms = host_.algorithms.host_keys;
    if (!host_.algorithms.host_key_order_is_chosen) {
        std::ranges::stable_partition(algorithms, [&](const std::string& algorithm) {
            const bool is_known = std::ranges::any_of(entries_, [&](const Entry& entry) {
                return entry.marker == KnownHost::Marker::none &&
                       key_type(entry.key) == key_type_for(algorithm);
            });
            return is_known || (algorithm.ends_with(certificate_suffix) && has_authority());
        });
    }
    return algorithms;
}

HostKeyCheck::Verdict HostKeyCheck::compare(const std::vector<Entry>& entries, const std::string& key,
                                            const std::string& name) {
    const std::string subject = cat("the ", key_label(key), " key of ", name, " (", fingerprint(key), ')');
    Verdict verdict{.complaint = cat(subject, " is not in known_hosts")};
    for (const Entry& entry : entries) {
        if (entry.marker == KnownHost::Marker::revoked && plain_key(entry.key) == key) {
            return {.status = HostKeyStatus::revoked,
                    .complaint = cat(subject, " is revoked at ", entry.where)};
        }
        if (entry.marker == KnownHost::Marker::none && verdict.status != HostKeyStatus::known) {
            verdict = entry.key == key
                          ? Verdict{.status = HostKeyStatus::known, .in_user_file = entry.in_user_file}
                          : Verdict{.status = HostKeyStatus::changed,
                                    .complaint = cat("REMOTE HOST IDENTIFICATION HAS CHANGED: ", subject,
                                                     " differs from ", entry.where)};
        }
    }
    return verdict;
}

bool HostKeyCheck::checks(const std::string& address) const {
    return host_.trust.check_address && !address.empty() && !is_loopback(address) &&
           address != host_.endpoint.host;
}

HostKeyCheck::Verdict HostKeyCheck::look_up(const std::string& key) const {
    const auto& endpoint = host_.endpoint;
    Verdict verdict = compare(entries_, key, name_);
    // Like OpenSSH, let a line without the port vouch for an unknown host, but never against it.
    if (verdict.status == HostKeyStatus::unknown) {
        const Verdict bare = compare(portless_entries_, key, endpoint.host);
        verdict =
            bare.status == HostKeyStatus::known || bare.status == HostKeyStatus::revoked ? bare : verdict;
    }
    return verdict;
}

/// OpenSSH would have asked the server for a key of the type that it knows.
bool HostKeyCheck::needs_other_key_type(const std::string& key) const {
    const auto has_plain_entry = [&](const auto& test) {
        return std::ranges::any_of(entries_, [&](const Entry& entry) {
            return entry.marker == KnownHost::Marker::none && test(entry.key);
        });
    };
    return has_plain_entry(
               [](const auto& known) { return support_for(known) == KeySupport::openssh_only; }) &&
           !has_plain_entry([&](const auto& known) { return key_type(known) == key_type(key); });
}

/// For a key that is otherwise acceptable.
void HostKeyCheck::check_address(const std::string& key, const std::string& address, Verdict& verdict) const {
    const Verdict numeric = compare(find(with_port(address, host_.endpoint.port)), key, address);
    const Strictness strictness = host_.trust.strictness;
    const bool is_changed = numeric.status == HostKeyStatus::changed;
    if (is_changed && (strictness == Strictness::ask || strictness == Strictness::no)) {
        verdict.address_conflict = cat("Warning: the ", key_label(key), " host key for '", name_,
                                       "' differs from the key for the IP address '", address, '\'');
        verdict.complaint = numeric.complaint;
        verdict.action = strictness == Strictness::ask ? HostKeyAction::ask : verdict.action;
    } else if (is_changed || numeric.status == HostKeyStatus::revoked) {
        verdict = numeric;
    } else if (numeric.status == HostKeyStatus::unknown && verdict.in_user_file) {
        verdict.action = HostKeyAction::accept_and_record;
    }
}

bool HostKeyCheck::allows_type(const std::string& type, bool as_certificate) const {
    return std::ranges::any_of(host_.algorithms.host_keys, [&](const std::string& algorithm) {
        return key_type_for(algorithm) == type && algorithm.ends_with(certificate_suffix) == as_certificate;
    });
}

/// What no line in known_hosts, and no StrictHostKeyChecking, can make up for.
std::optional<HostKeyCheck::Verdict> HostKeyCheck::refuse_outright(const std::string& key) const {
    const auto& trust = host_.trust;
    if (const auto bits = rsa_bits(plain_key(key)); bits && *bits < trust.min_rsa_bits) {
        return Verdict{.complaint =
                           cat("the RSA key of ", name_, " has ", *bits, " bits, under RequiredRSASize")};
    }
    for (const std::string& file : trust.revoked_files) {
        try {
            if (files_.is_revoked(file, key)) {
                return Verdict{.status = HostKeyStatus::revoked,
                               .complaint = cat("the ", key_label(key), " key of ", name_, " (",
                                                fingerprint(key), ") is revoked by ", file)};
            }
        } catch (const proto::Failure& failure) {
            return Verdict{.status = HostKeyStatus::revoked,
                           .complaint = cat("RevokedHostKeys ", file, " is of no use: ", failure.what())};
        }
    }
    return std::nullopt;
}

/// Nothing if no authority of this caller's has signed it.
std::optional<HostKeyCheck::Verdict> HostKeyCheck::judge_certificate(const Certificate& certificate,
                                                                     const std::string& key) const {
    const auto& endpoint = host_.endpoint;
    const std::string principal = endpoint.host_key_alias.empty() ? endpoint.host : endpoint.host_key_alias;
    std::vector<Entry> entries = entries_;
    if (principal != name_) {
        std::ranges::move(find(principal), std::back_inserter(entries));
    }
    const Entry* authority = nullptr;
    for (const Entry& entry : entries) {
        const bool is_authority = entry.key == certificate.authority;
        if (entry.marker == KnownHost::Marker::revoked && (is_authority || plain_key(entry.key) == key)) {
            return Verdict{.status = HostKeyStatus::revoked,
                           .complaint = cat(is_authority ? "the authority of " : "", "the certificate of ",
                                            name_, " is revoked at ", entry.where)};
        }
        if (entry.marker == KnownHost::Marker::authority && is_authority && authority == nullptr) {
            authority = &entry;
        }
    }
    if (authority == nullptr || !host_.trust.authority_algorithms || !allows_type(key_type(key), true)) {
        return std::nullopt;
    }
    if (proto::contains(key_type(certificate.authority), "mldsa")) {
        return Verdict{.action = HostKeyAction::leave_to_openssh,
                       .complaint = cat("only OpenSSH can check the authority at ", authority->where)};
    }
    if (!certificate.is_genuine()) {
        return Verdict{.status = HostKeyStatus::changed,
                       .complaint = cat("the certificate of ", name_, " has a forged signature")};
    }
    const auto now = static_cast<std::uint64_t>(std::time(nullptr));
    if (const auto fault = certificate.fault_for(principal, now, *host_.trust.authority_algorithms)) {
        return Verdict{.certificate_fault = "Certificate invalid: " + *fault};
    }
    return Verdict{HostKeyStatus::known, HostKeyAction::accept, authority->in_user_file, "", true};
}

HostKeyCheck::Verdict HostKeyCheck::judge(const std::string& key, const std::string& address) const {
    const auto certificate = Certificate::parse(key);
    if (const auto refusal = refuse_outright(key)) {
        return *refusal;
    }
    if (host_.trust.skip_localhost && is_loopback(address) && host_.endpoint.host_key_alias.empty()) {
        return {.action = HostKeyAction::accept};
    }
    const std::string plain = plain_key(key);
    const auto certified = certificate ? judge_certificate(*certificate, plain) : std::nullopt;
    if (certified && certified->certificate_fault.empty()) {
        return *certified;
    }
    // As in OpenSSH, a certificate that is of no use leaves the plain key inside it.
    Verdict verdict = judge_plain(plain, address);
    if (certificate && !allows_type(key_type(plain), false)) {
        verdict = {.complaint =
                       cat("HostKeyAlgorithms allows only certificates, and none vouches for ", name_)};
    }
    if (certified) {
        verdict.certificate_fault = certified->certificate_fault;
        verdict.complaint = cat(verdict.certificate_fault, ", and ", verdict.complaint);
    }
    return verdict;
}

HostKeyCheck::Verdict HostKeyCheck::judge_plain(const std::string& key, const std::string& address) const {
    const auto& trust = host_.trust;
    Verdict verdict = look_up(key);
    const bool lax = trust.strictness == Strictness::no;
    if (verdict.status == HostKeyStatus::known) {
        verdict.action = HostKeyAction::accept;
    } else if (verdict.status == HostKeyStatus::revoked) {
        verdict.action = HostKeyAction::refuse;
    } else if (trust.dns_allowed && !lax) {
        verdict.action = HostKeyAction::leave_to_openssh;
        verdict.complaint = cat("VerifyHostKeyDNS covers ", name_);
    } else if (needs_other_key_type(key)) {
        verdict = {.action = HostKeyAction::leave_to_openssh,
                   .complaint = cat(name_, " is known by a type of key that only OpenSSH has")};
    } else if (verdict.status == HostKeyStatus::changed) {
        verdict.action = lax ? HostKeyAction::accept_with_suspicion : HostKeyAction::refuse;
    } else {
        verdict.action = action_for_unknown_key(trust.strictness);
    }
    if (checks(address) && (verdict.trusts_key() || verdict.action == HostKeyAction::ask)) {
        check_address(key, address, verdict);
    }
    return verdict;
}

std::string HostKeyCheck::record(const std::string& key, const std::string& address) const {
    if (host_.trust.user_files.empty()) {
        proto::fail("UserKnownHostsFile is none");
    }
    proto::Strings names;
    if (look_up(plain_key(key)).status != HostKeyStatus::known) {
        names.push_back(name_);
    }
    if (const std::string numeric = with_port(address, host_.endpoint.port);
        checks(address) && find(numeric).empty()) {
        names.push_back(numeric);
    }
    const auto style = host_.trust.hash_names ? NameStyle::hashed : NameStyle::plain;
    for (const std::string& name : names) {
        files_.add(host_.trust.user_files.front(), name, known_hosts_line(name, plain_key(key), style));
    }
    return names.empty() ? "" : names.front();
}

} // namespace broker
