#include "client/config/algorithms.hpp"

#include "proto/base/failure.hpp"
#include "proto/base/pattern.hpp"

#include <array>

namespace client {
namespace {

using proto::Strings;

struct Family {
    std::string_view keyword;
    std::string_view modern;  ///< the default, in order
    std::string_view legacy;  ///< supported if the user asks
    std::string_view foreign; ///< only OpenSSH has them
};

constexpr std::string_view host_keys =
    "ssh-ed25519-cert-v01@openssh.com ecdsa-sha2-nistp256-cert-v01@openssh.com "
    "ecdsa-sha2-nistp384-cert-v01@openssh.com ecdsa-sha2-nistp521-cert-v01@openssh.com "
    "rsa-sha2-512-cert-v01@openssh.com rsa-sha2-256-cert-v01@openssh.com "
    "ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 rsa-sha2-512 rsa-sha2-256";
constexpr std::string_view authority_signatures =
    "ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 sk-ssh-ed25519@openssh.com "
    "sk-ecdsa-sha2-nistp256@openssh.com rsa-sha2-512 rsa-sha2-256";
constexpr std::string_view user_keys =
    "ssh-ed25519-cert-v01@openssh.com ecdsa-sha2-nistp256-cert-v01@openssh.com "
    "ecdsa-sha2-nistp384-cert-v01@openssh.com "
    "ecdsa-sha2-nistp521-cert-v01@openssh.com sk-ssh-ed25519-cert-v01@openssh.com "
    "sk-ecdsa-sha2-nistp256-cert-v01@openssh.com "
    "rsa-sha2-512-cert-v01@openssh.com rsa-sha2-256-cert-v01@openssh.com ssh-ed25519 ecdsa-sha2-nistp256 "
    "ecdsa-sha2-nistp384 "
    "ecdsa-sha2-nistp521 sk-ssh-ed25519@openssh.com sk-ecdsa-sha2-nistp256@openssh.com rsa-sha2-512 "
    "rsa-sha2-256";
constexpr std::string_view foreign_keys =
    "ssh-dss ssh-dss-cert-v01@openssh.com webauthn-sk-ecdsa-sha2-nistp256@openssh.com "
    "webauthn-sk-ecdsa-sha2-nistp256-cert-v01@openssh.com ssh-mldsa44-ed25519@openssh.com "
    "ssh-mldsa44-ed25519-cert-v01@openssh.com";

constexpr auto families = std::to_array<Family>({
    {"Ciphers",
     "aes128-gcm@openssh.com aes256-gcm@openssh.com chacha20-poly1305@openssh.com aes128-ctr aes192-ctr "
     "aes256-ctr",
     "aes128-cbc aes192-cbc aes256-cbc 3des-cbc", ""},
    {"MACs",
     "hmac-sha2-256-etm@openssh.com hmac-sha2-512-etm@openssh.com hmac-sha2-256 hmac-sha2-512 "
     "hmac-sha1-etm@openssh.com hmac-sha1",
     "hmac-sha1-96 hmac-md5 hmac-md5-96",
     "umac-64-etm@openssh.com umac-128-etm@openssh.com umac-64@openssh.com umac-128@openssh.com "
     "hmac-sha1-96-etm@openssh.com "
     "hmac-md5-etm@openssh.com hmac-md5-96-etm@openssh.com"},
    {"KexAlgorithms",
     "mlkem768x25519-sha256 sntrup761x25519-sha512 sntrup761x25519-sha512@openssh.com "
     "curve25519-sha256 curve25519-sha256@libssh.org ecdh-sha2-nistp256 ecdh-sha2-nistp384 "
     "ecdh-sha2-nistp521 "
     "diffie-hellman-group-exchange-sha256 diffie-hellman-group16-sha512 diffie-hellman-group18-sha512 "
     "diffie-hellman-group14-sha256",
     "diffie-hellman-group14-sha1 diffie-hellman-group-exchange-sha1 diffie-hellman-group1-sha1",
     "mlkem768nistp256-sha256"},
    {"HostKeyAlgorithms", host_keys, "ssh-rsa ssh-rsa-cert-v01@openssh.com", foreign_keys},
    {"CASignatureAlgorithms", authority_signatures, "ssh-rsa", foreign_keys},
    {"PubkeyAcceptedAlgorithms", user_keys, "ssh-rsa ssh-rsa-cert-v01@openssh.com", foreign_keys},
});

const Family& family_of(std::string_view keyword) {
    return *std::ranges::find(families, keyword, &Family::keyword);
}

Strings supported(const Family& family) {
    return proto::split(proto::cat(family.modern, ' ', family.legacy), " ");
}

void add_new(Strings& list, const Strings& names) {
    std::ranges::copy_if(names, std::back_inserter(list),
                         [&](const auto& name) { return !proto::has(list, name); });
}

Strings known_names(const Family& family) {
    const bool names_keys = family.foreign == foreign_keys;
    const Family& names = names_keys ? family_of("PubkeyAcceptedAlgorithms") : family;
    return proto::split(proto::cat(names.modern, ' ', names.legacy, ' ', names.foreign), " ");
}

Strings expand(const Family& family, const Strings& patterns) {
    const Strings known = known_names(family);
    Strings list;
    for (const auto& pattern : patterns) {
        Strings matching = known;
        std::erase_if(matching, [&](const auto& name) { return !proto::matches(pattern, name); });
        add_new(list, matching);
    }
    return list;
}

} // namespace

Strings assemble_algorithms(std::string_view keyword, std::string_view value) {
    const Family& family =
        family_of(keyword == "HostbasedAcceptedAlgorithms" ? "PubkeyAcceptedAlgorithms" : keyword);
    Strings list = proto::split(family.modern, " ");
    if (value.empty()) {
        return list;
    }
    const Strings patterns =
        proto::split(value.substr(proto::has(std::string_view("+-^"), value[0]) ? 1 : 0), ",");
    if (value[0] == '-') {
        std::erase_if(list, [&](const auto& name) { return proto::matches_list(patterns, name); });
    } else if (value[0] == '+') {
        add_new(list, expand(family, patterns));
    } else {
        const Strings defaults = std::exchange(list, expand(family, patterns));
        add_new(list, value[0] == '^' ? defaults : Strings());
    }
    if (list.empty()) {
        proto::fail(proto::Cause::needs_openssh, keyword, ' ', value,
                    " leaves no algorithm that the broker has",
                    proto::suggestion(value, known_names(family)));
    }
    return list;
}

Strings query_algorithms(std::string_view query) {
    struct Query {
        std::string_view name;
        std::string_view keyword;
        Strings patterns;
    };
    const std::array<Query, 17> queries{{
        {"cipher", "Ciphers", {"*"}},
        {"ciphers", "Ciphers", {"*"}},
        {"cipher-auth", "Ciphers", {"*-gcm@*", "*poly1305*"}},
        {"mac", "MACs", {"*"}},
        {"macs", "MACs", {"*"}},
        {"kex", "KexAlgorithms", {"*"}},
        {"kexalgorithms", "KexAlgorithms", {"*"}},
        {"key", "PubkeyAcceptedAlgorithms", {"*", "!rsa-sha2-*"}},
        {"key-cert", "PubkeyAcceptedAlgorithms", {"*-cert-*", "!rsa-sha2-*"}},
        {"key-plain", "PubkeyAcceptedAlgorithms", {"*", "!*-cert-*", "!rsa-sha2-*"}},
        {"key-sig", "PubkeyAcceptedAlgorithms", {"*"}},
        {"sig", "PubkeyAcceptedAlgorithms", {"*", "!*-cert-*"}},
        {"pubkeyacceptedalgorithms", "PubkeyAcceptedAlgorithms", {"*"}},
        {"pubkeyacceptedkeytypes", "PubkeyAcceptedAlgorithms", {"*"}},
        {"key-ca-sign", "CASignatureAlgorithms", {"*"}},
        {"casignaturealgorithms", "CASignatureAlgorithms", {"*"}},
        {"hostkeyalgorithms", "HostKeyAlgorithms", {"*"}},
    }};
    const std::string name = proto::lower(query);
    if (name == "compression" || name == "protocol-version" || name == "help") {
        return proto::split(
            name == "compression" ? "none zlib@openssh.com"
            : name == "help"
                ? "cipher cipher-auth compression kex key key-cert key-plain key-sig mac protocol-version sig"
                : "2",
            " ");
    }
    const auto* found = std::ranges::find(queries, name, &Query::name);
    if (found == queries.end()) {
        proto::fail("Unsupported query \"", query, "\"; -Q help lists them");
    }
    Strings names = supported(family_of(found->keyword));
    std::erase_if(names,
                  [&](const auto& algorithm) { return !proto::matches_list(found->patterns, algorithm); });
    return names;
}

} // namespace client
