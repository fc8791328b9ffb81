#include "client/config/keywords.hpp"

#include "proto/base/text.hpp"

#include <array>
#include <cctype>

namespace client {
namespace {

using enum Keyword::Syntax;
using enum Keyword::Support;

// docs/differences.md lists these by their support, and a test holds it to that.
constexpr auto table = std::to_array<Keyword>({
    {"User", word, honoured},
    {"HostName", word, honoured},
    {"Port", port, honoured, "22"},
    {"AddKeysToAgent", words, honoured, "false"},
    {"AddressFamily", choice, honoured, "any", "any inet inet6"},
    {"BatchMode", flag, honoured, "no"},
    {"BindAddress", word, honoured},
    {"BindInterface", word, falls_back},
    {"CanonicalDomains", words, honoured, "none"},
    {"CanonicalizeFallbackLocal", flag, honoured, "yes"},
    {"CanonicalizeHostname", choice, honoured, "no", "yes no always"},
    {"CanonicalizeMaxDots", number, honoured, "1"},
    {"CanonicalizePermittedCNAMEs", words, honoured, "none"},
    {"CASignatureAlgorithms", algorithms, honoured},
    {"CertificateFile", list, honoured},
    {"ChannelTimeout", words, falls_back, "none"},
    {"CheckHostIP", flag, honoured, "no"},
    {"Ciphers", algorithms, honoured},
    {"ClearAllForwardings", flag, honoured, "no"},
    {"Compression", flag, honoured, "no"},
    {"ConnectionAttempts", number, honoured, "1"},
    {"ConnectTimeout", duration, honoured, "none"},
    {"ControlMaster", choice, honoured, "no", "yes no auto ask autoask"},
    {"ControlPath", word, honoured},
    {"ControlPersist", duration, honoured, "no", "yes no"},
    {"DynamicForward", forward, honoured},
    {"EnableEscapeCommandline", flag, harmless, "no"},
    {"EnableSSHKeysign", flag, harmless, "no"},
    {"EscapeChar", word, honoured, "~"},
    {"ExitOnForwardFailure", flag, honoured, "no"},
    {"FingerprintHash", choice, harmless, "SHA256", "MD5 SHA1 SHA256 SHA384 SHA512"},
    {"ForkAfterAuthentication", flag, honoured, "no"},
    {"ForwardAgent", word, honoured, "no", "yes no"},
    {"ForwardX11", flag, falls_back, "no"},
    {"ForwardX11Timeout", duration, harmless, "1200"},
    {"ForwardX11Trusted", flag, harmless, "no"},
    {"GatewayPorts", flag, honoured, "no"},
    {"GlobalKnownHostsFile", words, honoured, "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"},
    {"GSSAPIAuthentication", flag, honoured, "no"},
    {"GSSAPIClientIdentity", word, honoured},
    {"GSSAPIDelegateCredentials", flag, honoured, "no"},
    {"GSSAPIKexAlgorithms", word, harmless},
    {"GSSAPIKeyExchange", flag, harmless, "no"},
    {"GSSAPIRenewalForcesRekey", flag, harmless, "no"},
    {"GSSAPIServerIdentity", word, honoured},
    {"GSSAPITrustDNS", flag, harmless, "no"},
    {"HashKnownHosts", flag, honoured, "no"},
    {"HostbasedAcceptedAlgorithms", algorithms, harmless},
    {"HostbasedAuthentication", flag, honoured, "no"},
    {"HostKeyAlgorithms", algorithms, honoured},
    {"HostKeyAlias", word, honoured},
    {"IdentitiesOnly", flag, honoured, "no"},
    {"IdentityAgent", word, honoured},
    {"IdentityFile", list, honoured,
     "~/.ssh/id_rsa ~/.ssh/id_ecdsa ~/.ssh/id_ecdsa_sk ~/.ssh/id_ed25519 ~/.ssh/id_ed25519_sk "
     "~/.ssh/id_mldsa44_ed25519"},
    {"IgnoreUnknown", word, honoured},
    {"IPQoS", words, harmless, "ef cs0"},
    {"KbdInteractiveAuthentication", flag, honoured, "yes"},
    {"KbdInteractiveDevices", word, falls_back},
    {"KexAlgorithms", algorithms, honoured},
    {"KexDHMin", number, falls_back},
    {"KnownHostsCommand", command, honoured},
    {"LocalCommand", command, honoured},
    {"LocalForward", forward, honoured},
    {"LogLevel", choice, honoured, "INFO",
     "QUIET SILENT FATAL ERROR INFO VERBOSE DEBUG DEBUG1 DEBUG2 DEBUG3"},
    {"LogVerbose", words, harmless, "none"},
    {"MACs", algorithms, honoured},
    {"NoHostAuthenticationForLocalhost", flag, honoured, "no"},
    {"NumberOfPasswordPrompts", number, honoured, "3"},
    {"ObscureKeystrokeTiming", word, falls_back, "no", "yes no"},
    {"PasswordAuthentication", flag, honoured, "yes"},
    {"PermitLocalCommand", flag, honoured, "no"},
    {"PermitRemoteOpen", words, honoured, "any"},
    {"PKCS11Provider", word, falls_back},
    {"PreferredAuthentications", word, honoured},
    {"ProxyCommand", command, honoured},
    {"ProxyJump", command, honoured},
    {"ProxyUseFdpass", flag, honoured, "no"},
    {"PubkeyAcceptedAlgorithms", algorithms, honoured},
    {"PubkeyAuthentication", choice, honoured, "yes", "yes no unbound host-bound"},
    {"RefuseConnection", word, honoured},
    {"RekeyLimit", words, honoured, "0 0"},
    {"RemoteCommand", command, honoured},
    {"RemoteForward", forward, honoured},
    {"RequestTTY", choice, honoured, "auto", "yes no auto force"},
    {"RequiredRSASize", number, honoured, "1024"},
    {"RevokedHostKeys", words, honoured, "none"},
    {"SecurityKeyProvider", word, harmless, "internal"},
    {"SendEnv", send_env, honoured},
    {"ServerAliveCountMax", number, honoured, "3"},
    {"ServerAliveInterval", duration, honoured, "15"},
    {"SessionType", choice, honoured, "default", "default none subsystem"},
    {"SetEnv", set_env, honoured},
    {"StdinNull", flag, honoured, "no"},
    {"StreamLocalBindMask", word, honoured, "0177"},
    {"StreamLocalBindUnlink", flag, honoured, "no"},
    {"StrictHostKeyChecking", choice, honoured, "ask", "yes no off ask accept-new"},
    {"SyslogFacility", word, harmless, "USER"},
    {"Tag", word, honoured},
    {"TCPKeepAlive", flag, harmless, "yes"},
    {"Tunnel", choice, falls_back, "no", "yes no point-to-point ethernet"},
    {"TunnelDevice", word, harmless, "any:any"},
    {"UpdateHostKeys", choice, honoured, "no", "yes no ask"},
    {"UserKnownHostsFile", words, honoured, "~/.ssh/known_hosts ~/.ssh/known_hosts2"},
    {"VerifyHostKeyDNS", choice, honoured, "no", "yes no ask"},
    {"VersionAddendum", command, harmless},
    {"VisualHostKey", flag, harmless, "no"},
    {"WarnWeakCrypto", word, harmless, "yes", "yes no"},
    {"XAuthLocation", word, harmless, "/usr/bin/xauth"},
});

constexpr auto older_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"ChallengeResponseAuthentication", "KbdInteractiveAuthentication"},
    {"DSAAuthentication", "PubkeyAuthentication"},
    {"HostbasedKeyTypes", "HostbasedAcceptedAlgorithms"},
    {"IdentityFile2", "IdentityFile"},
    {"KeepAlive", "TCPKeepAlive"},
    {"ProtocolKeepAlives", "ServerAliveInterval"},
    {"PubkeyAcceptedKeyTypes", "PubkeyAcceptedAlgorithms"},
    {"RSAMinSize", "RequiredRSASize"},
    {"SetupTimeOut", "ConnectTimeout"},
    {"SkeyAuthentication", "KbdInteractiveAuthentication"},
    {"SmartcardDevice", "PKCS11Provider"},
    {"TISAuthentication", "KbdInteractiveAuthentication"},
});

constexpr Keyword ignored{"Protocol", obsolete, harmless};
constexpr std::string_view ignored_names =
    " afstokenpassing cipher compressionlevel fallbacktorsh globalknownhostsfile2 kerberosauthentication "
    "kerberostgtpassing protocol"
    " rhostsauthentication rhostsrsaauthentication rsaauthentication useblacklistedkeys useprivilegedport "
    "userknownhostsfile2 useroaming usersh ";

bool same(std::string_view left, std::string_view right) {
    return std::ranges::equal(left, right, [](unsigned char one, unsigned char other) {
        return std::tolower(one) == std::tolower(other);
    });
}

const Keyword* in_table(std::string_view name) {
    const auto* found =
        std::ranges::find_if(table, [&](const Keyword& keyword) { return same(keyword.name, name); });
    return found == table.end() ? nullptr : found;
}

} // namespace

std::span<const Keyword> keywords() {
    return table;
}

const Keyword* find_keyword(std::string_view name) {
    if (const Keyword* keyword = in_table(name)) {
        return keyword;
    }
    for (const auto& [older, current] : older_names) {
        if (same(older, name)) {
            return in_table(current);
        }
    }
    return proto::contains(ignored_names, proto::cat(' ', proto::lower(name), ' ')) ? &ignored : nullptr;
}

} // namespace client
