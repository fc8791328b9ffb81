#include "broker/hostkeys/revocation.hpp"

#include "broker/crypto/crypto.hpp"
#include "broker/hostkeys/certificate.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "proto/base/bytes.hpp"

namespace broker {
namespace {

using proto::Reader;

// The format and its numbers are in OpenSSH's PROTOCOL.krl.
constexpr std::string_view krl_magic{"SSHKRL\n\0", 8};

enum class Section : std::uint8_t {
    certificates = 1,
    explicit_keys = 2,
    sha1_fingerprints = 3,
    signature = 4,
    sha256_fingerprints = 5,
    serial_list = 0x20,
    serial_range = 0x21,
    serial_bitmap = 0x22,
    key_ids = 0x23,
    certificate_extension = 0x39,
    extension = 0xff,
};

/// What is being looked for.
struct Suspect {
    proto::Strings keys; ///< the plain key, and a certificate's authority
    std::optional<Certificate> certificate;
};

template <class Predicate>
bool any_string(Reader in, Predicate is_wanted) {
    bool found = false;
    while (!in.done()) {
        found = is_wanted(in.string()) || found;
    }
    return found;
}

bool lists_digest(Reader in, const Suspect& suspect, std::string (*digest)(std::string_view)) {
    proto::Strings digests;
    std::ranges::transform(suspect.keys, std::back_inserter(digests), digest);
    return any_string(in, [&](std::string_view listed) { return proto::has(digests, listed); });
}

void check_extension(Reader in) {
    if (const std::string_view name = in.string(); in.boolean()) {
        proto::fail("it has the critical extension ", name.substr(0, 80));
    }
}

/// The bitmap is a big-endian number, whose lowest bit stands for the serial number at its offset.
bool is_in_bitmap(Reader in, std::uint64_t serial) {
    const std::uint64_t offset = in.u64();
    const std::string_view bitmap = in.string();
    const std::uint64_t bit = serial - offset;
    return serial >= offset && bit / 8 < bitmap.size() &&
           (static_cast<unsigned char>(bitmap[bitmap.size() - 1 - bit / 8]) >> bit % 8 & 1) != 0;
}

bool lists_certificate(Section kind, Reader in, const Certificate& certificate) {
    bool found = false;
    switch (kind) {
    case Section::serial_list:
        while (!in.done()) {
            found = in.u64() == certificate.serial || found;
        }
        return found;
    case Section::serial_range: {
        const std::uint64_t first = in.u64();
        return certificate.serial <= in.u64() && certificate.serial >= first;
    }
    case Section::serial_bitmap: return is_in_bitmap(in, certificate.serial);
    case Section::key_ids:
        return any_string(in, [&](std::string_view id) { return id == certificate.key_id; });
    case Section::certificate_extension: check_extension(in); return false;
    default: proto::fail("it has a certificate section of the unknown type ", static_cast<int>(kind));
    }
}

bool revokes_certificate(Reader in, const Suspect& suspect) {
    const std::string_view authority = in.string(); // empty for any
    in.string();
    const Certificate none;
    bool found = false;
    while (!in.done()) {
        const auto kind = static_cast<Section>(in.u8());
        found =
            lists_certificate(kind, Reader(in.string()), suspect.certificate ? *suspect.certificate : none) ||
            found;
    }
    return found && suspect.certificate && (authority.empty() || authority == suspect.certificate->authority);
}

bool section_revokes(Section kind, Reader in, const Suspect& suspect) {
    switch (kind) {
    case Section::certificates: return revokes_certificate(in, suspect);
    case Section::explicit_keys:
        return any_string(in, [&](std::string_view key) { return proto::has(suspect.keys, key); });
    case Section::sha1_fingerprints: return lists_digest(in, suspect, sha1);
    case Section::sha256_fingerprints: return lists_digest(in, suspect, sha256);
    case Section::extension: check_extension(in); return false;
    default: proto::fail("it has a section of the unknown type ", static_cast<int>(kind));
    }
}

bool krl_revokes(Reader in, const Suspect& suspect) {
    if (const std::uint32_t version = in.u32(); version != 1) {
        proto::fail("it is a KRL of version ", version);
    }
    in.take(3 * sizeof(std::uint64_t)); // its own version, date and flags
    in.string();
    in.string();
    bool revoked = false;
    while (!in.done()) {
        const auto kind = static_cast<Section>(in.u8());
        const Reader section(in.string());
        if (kind == Section::signature) {
            in.string(); // OpenSSH no longer checks these
        } else {
            revoked = section_revokes(kind, section, suspect) || revoked;
        }
    }
    return revoked;
}

bool list_revokes(std::string_view text, const Suspect& suspect) {
    bool revoked = false;
    int number = 1;
    for (proto::Lines lines(text, "it"); auto line = lines.next(); ++number) {
        const std::string_view type = proto::take_word(*line, " \t");
        if (type.empty() || type.starts_with('#')) {
            continue;
        }
        const auto key = parse_public_key(proto::lower(type), proto::take_word(*line, " \t"));
        if (!key) {
            proto::fail("line ", number, " is not a public key");
        }
        revoked = revoked || proto::has(suspect.keys, plain_key(*key));
    }
    return revoked;
}

} // namespace

bool is_revoked_by(std::string_view file, std::string_view blob) {
    Suspect suspect{{plain_key(blob)}, Certificate::parse(blob)};
    if (suspect.certificate) {
        suspect.keys.push_back(suspect.certificate->authority);
    }
    return file.starts_with(krl_magic) ? krl_revokes(Reader(file.substr(krl_magic.size())), suspect)
                                       : list_revokes(file, suspect);
}

} // namespace broker
