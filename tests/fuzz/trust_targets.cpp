#include "broker/hostkeys/certificate.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "broker/hostkeys/revocation.hpp"
#include "proto/base/bytes.hpp"
#include "tests/fuzz/sample_certificates.hpp"
#include "tests/fuzz/targets.hpp"

namespace fuzz {
namespace {

void certificate(std::string_view input) {
    const auto parsed = broker::Certificate::parse(input);
    if (!parsed) {
        return;
    }
    static const proto::Strings signed_parts = [] {
        proto::Strings parts;
        for (const std::string& sample : {host_certificate(), user_certificate(), rsa_certificate()}) {
            parts.push_back(broker::Certificate::parse(sample).value_or(broker::Certificate()).signed_part);
        }
        return parts;
    }();
    const bool has_sample_authority = std::ranges::any_of(
        signed_parts, [&](const std::string& part) { return part.ends_with(parsed->authority); });
    expect(!parsed->is_genuine() || !has_sample_authority || proto::has(signed_parts, parsed->signed_part),
           "no change to a certificate goes unnoticed");
    static_cast<void>(parsed->fault_for("db", 0, {"ssh-ed25519"}));
}

void revocation(std::string_view input) {
    const bool key_is_revoked = broker::is_revoked_by(input, broker::plain_key(host_certificate()));
    expect(!key_is_revoked || surely([&] { return broker::is_revoked_by(input, host_certificate()); }),
           "a key's certificates go with it");
}

proto::Strings revocation_seeds() {
    using proto::Writer;
    const auto section = [](std::uint8_t type, const Writer& body) {
        return Writer().u8(type).string(body.bytes()).bytes();
    };
    const std::string key = broker::plain_key(host_certificate());
    const std::string head =
        Writer().raw({"SSHKRL\n\0", 8}).u32(1).u64(2).u64(3).u64(0).string("").string("comment").bytes();
    const std::string by_serial =
        section(0x20, Writer().u64(3).u64(8)) + section(0x21, Writer().u64(9).u64(99)) +
        section(0x22, Writer().u64(1).string("\1\x25")) + section(0x23, Writer().string("web"));
    return {head + section(1, Writer().string("").string("").raw(by_serial)),
            head + section(2, Writer().string(key)) + section(3, Writer().string(broker::sha1(key))) +
                section(5, Writer().string(broker::sha256(key))) +
                section(0xff, Writer().string("name").boolean(false).string("")),
            proto::cat("# revoked\r\n\nssh-ed25519 ", broker::to_base64(key), " comment\n")};
}

} // namespace

std::vector<Target> trust_targets() {
    return {{"certificate", certificate, {host_certificate(), user_certificate(), rsa_certificate()}},
            {"revocation", revocation, revocation_seeds()}};
}

} // namespace fuzz
