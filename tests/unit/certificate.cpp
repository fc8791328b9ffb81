#include "broker/hostkeys/certificate.hpp"

#include "broker/hostkeys/host_key.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "tests/fuzz/sample_certificates.hpp"
#include "tests/unit/support.hpp"

using namespace broker;

namespace {

constexpr std::uint64_t in_2030 = 1'900'000'000;

Certificate parsed(const std::string& blob) {
    return Certificate::parse(blob).value_or(Certificate());
}

/// What a lax caller that trusts the sample's authority makes of a certificate.
HostKeyCheck::Verdict judged(const std::string& blob,
                             std::optional<Strings> algorithms = Strings{"ssh-ed25519"}) {
    const proto::Host host{
        .endpoint = {.host = "db"},
        .trust = {.strictness = proto::Strictness::no, .authority_algorithms = std::move(algorithms)},
        .algorithms = {.host_keys = {"ssh-ed25519-cert-v01@openssh.com", "ssh-ed25519"}}};
    KnownHostsCache files;
    HostKeyCheck check(host, files);
    check.add_lines(
        cat("@cert-authority db ssh-ed25519 ", to_base64(parsed(fuzz::host_certificate()).authority)));
    return check.judge(blob, "");
}

} // namespace

TEST_CASE("a certificate holds from its first second to before its last") {
    const Certificate certificate = parsed(fuzz::host_certificate());
    const auto fault_at = [&](std::uint64_t time) {
        return certificate.fault_for("db", time, {"ssh-ed25519"});
    };
    CHECK(fault_at(certificate.valid_after - 1) == "not yet valid");
    CHECK_FALSE(fault_at(certificate.valid_after));
    CHECK_FALSE(fault_at(certificate.valid_before - 1));
    CHECK(fault_at(certificate.valid_before) == "expired");
}

TEST_CASE("a user's certificate vouches for no host") {
    CHECK(parsed(fuzz::user_certificate()).is_genuine());
    CHECK(parsed(fuzz::user_certificate()).fault_for("db", in_2030, {"ssh-ed25519"}) ==
          "not a host certificate");
    CHECK_FALSE(judged(fuzz::user_certificate()).by_authority);
}

TEST_CASE("a forged certificate is refused, however lax the caller") {
    std::string forged = fuzz::host_certificate();
    CHECK(judged(forged).by_authority);
    const std::string key = plain_key(forged);
    forged[forged.find(key.substr(key.size() - 32))] ^= 1;
    CHECK(judged(forged).action == HostKeyAction::refuse);
    CHECK(proto::contains(judged(forged).complaint, "forged"));
}
