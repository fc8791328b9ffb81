#include "broker/trust/host_key.hpp"

#include "broker/system/file.hpp"
#include "broker/trust/public_key.hpp"
#include "proto/codec.hpp"

#include <unistd.h>

namespace broker {
namespace {

using proto::cat;
using proto::Strictness;

constexpr std::size_t max_file_bytes = 64 << 20;

std::string with_port(const std::string& host, std::uint16_t port) {
    return port == 22 ? host : cat('[', host, "]:", port);
}

bool is_loopback(std::string_view address) {
    return address.starts_with("127.") || address == "::1";
}

} // namespace

HostKeyCheck::HostKeyCheck(const proto::Host& host)
    : host_(host),
      name_(host.endpoint.host_key_alias.empty() ? with_port(host.endpoint.host, host.endpoint.port)
                                                 : host.endpoint.host_key_alias),
      entries_(find(name_)) {}

std::vector<HostKeyCheck::Entry> HostKeyCheck::find(const std::string& name) const {
    std::vector<Entry> entries;
    for (const auto* paths : {&host_.trust.user_files, &host_.trust.global_files}) {
        for (const auto& path : *paths) {
            if (::access(path.c_str(), R_OK) != 0) {
                continue; // as OpenSSH does
            }
            for (auto& line :
                 find_known_hosts(read_file(path, max_file_bytes).value_or(File()).contents, path, name)) {
                entries.push_back({std::move(line), paths == &host_.trust.user_files});
            }
        }
    }
    return entries;
}

proto::Strings HostKeyCheck::ordered_algorithms() const {
    proto::Strings algorithms = host_.algorithms.host_keys;
    if (!host_.algorithms.host_key_order_is_chosen) {
        std::ranges::stable_partition(algorithms, [&](const std::string& algorithm) {
            const std::string type = algorithm.starts_with("rsa-sha2-") ? "ssh-rsa" : algorithm;
            return std::ranges::any_of(entries_, [&](const Entry& entry) {
                return entry.marker == KnownHost::Marker::none && key_type(entry.key) == type;
            });
        });
    }
    return algorithms;
}

HostKeyCheck::Verdict HostKeyCheck::compare(const std::vector<Entry>& entries, const std::string& key,
                                            const std::string& name) {
    const std::string subject = cat("the ", key_label(key), " key of ", name, " (", fingerprint(key), ')');
    Verdict verdict{.complaint = cat(subject, " is not in known_hosts")};
    for (const Entry& entry : entries) {
        if (entry.marker == KnownHost::Marker::revoked && entry.key == key) {
            return {.standing = Standing::revoked, .complaint = cat(subject, " is revoked at ", entry.where)};
        }
        if (entry.marker == KnownHost::Marker::none && verdict.standing != Standing::known) {
            verdict = entry.key == key
                          ? Verdict{.standing = Standing::known, .in_user_file = entry.in_user_file}
                          : Verdict{.standing = Standing::changed,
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

HostKeyCheck::Verdict HostKeyCheck::look_up(const std::string& key, const std::string& address) const {
    const auto& endpoint = host_.endpoint;
    Verdict verdict = compare(entries_, key, name_);
    // Like OpenSSH, let a line without the port vouch for an unknown host, but never against it.
    if (verdict.standing == Standing::unknown && endpoint.port != 22 && endpoint.host_key_alias.empty()) {
        const Verdict bare = compare(find(endpoint.host), key, endpoint.host);
        verdict = bare.standing == Standing::known || bare.standing == Standing::revoked ? bare : verdict;
    }
    if (verdict.standing != Standing::revoked && checks(address)) {
        const Verdict numeric = compare(find(with_port(address, endpoint.port)), key, address);
        verdict = numeric.standing == Standing::changed || numeric.standing == Standing::revoked ? numeric
                                                                                                 : verdict;
    }
    return verdict;
}

HostKeyCheck::Verdict HostKeyCheck::judge(const std::string& key, const std::string& address) const {
    const auto& trust = host_.trust;
    if (const auto bits = rsa_bits(key); bits && *bits < trust.min_rsa_bits) {
        return {.complaint = cat("the RSA key of ", name_, " has ", *bits, " bits, under RequiredRSASize")};
    }
    if (trust.skip_localhost && is_loopback(address) && host_.endpoint.host_key_alias.empty()) {
        return {.ruling = Ruling::accept};
    }
    Verdict verdict = look_up(key, address);
    const bool has_authority = std::ranges::count(entries_, KnownHost::Marker::authority, &Entry::marker) > 0;
    const bool lax = trust.strictness == Strictness::no;
    if (verdict.standing == Standing::known) {
        verdict.ruling = Ruling::accept;
    } else if (verdict.standing == Standing::revoked) {
        verdict.ruling = Ruling::refuse;
    } else if (has_authority || (trust.dns_allowed && !lax)) {
        verdict.ruling = Ruling::leave_to_openssh;
        verdict.complaint = cat(has_authority ? "@cert-authority" : "VerifyHostKeyDNS", " covers ", name_);
    } else if (verdict.standing == Standing::changed) {
        verdict.ruling = lax ? Ruling::accept_with_suspicion : Ruling::refuse;
    } else if (trust.strictness != Strictness::yes) {
        verdict.ruling = trust.strictness == Strictness::ask ? Ruling::ask : Ruling::accept_and_record;
    }
    return verdict;
}

void HostKeyCheck::record(const std::string& key, const std::string& address) const {
    if (host_.trust.user_files.empty()) {
        proto::fail("UserKnownHostsFile is none");
    }
    const auto style = host_.trust.hash_names ? NameStyle::hashed : NameStyle::plain;
    add_known_host(host_.trust.user_files.front(), name_, key, style);
    if (const std::string numeric = with_port(address, host_.endpoint.port);
        checks(address) && find(numeric).empty()) {
        add_known_host(host_.trust.user_files.front(), numeric, key, style);
    }
}

std::string HostKeyCheck::stamp(const proto::Host& host) {
    std::string text = proto::encode(host.trust);
    for (const auto* paths : {&host.trust.user_files, &host.trust.global_files}) {
        for (const auto& path : *paths) {
            text += file_stamp(path);
        }
    }
    return text;
}

} // namespace broker
