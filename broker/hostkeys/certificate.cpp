#include "broker/hostkeys/certificate.hpp"

#include "broker/hostkeys/public_key.hpp"
#include "broker/libssh2/signature.hpp"
#include "proto/base/bytes.hpp"
#include "proto/base/pattern.hpp"

namespace broker {
namespace {

constexpr std::uint32_t host_type = 2;
constexpr std::size_t max_principals = 256;

} // namespace

std::optional<Certificate> Certificate::parse(std::string_view blob) {
    proto::Reader in(blob);
    if (!in.string().ends_with(certificate_suffix)) {
        return std::nullopt;
    }
    in.string(); // the nonce
    const std::string key = plain_key(blob);
    proto::Reader key_fields(key);
    key_fields.string();
    in.take(key_fields.rest().size());

    Certificate certificate{.serial = in.u64(), .is_for_host = in.u32() == host_type};
    certificate.key_id = in.string();
    for (proto::Reader names(in.string()); !names.done();) {
        certificate.principals.emplace_back(names.string());
        if (certificate.principals.size() > max_principals) {
            proto::fail(proto::Cause::malformed, "it has more than ", max_principals, " principals");
        }
    }
    certificate.valid_after = in.u64();
    certificate.valid_before = in.u64();
    certificate.has_critical_options = !in.string().empty();
    in.string(); // extensions, which a reader may ignore
    in.string(); // reserved
    certificate.authority = in.string();
    certificate.signed_part = blob.substr(0, blob.size() - in.rest().size());
    certificate.signature = in.string();
    if (!in.done() || key_type(certificate.authority).ends_with(certificate_suffix)) {
        proto::fail(proto::Cause::malformed, "it has bytes left over, or a certificate for its authority");
    }
    return certificate;
}

bool Certificate::is_genuine() const {
    return is_signed_by(authority, signature, signed_part);
}

std::optional<std::string> Certificate::fault_for(const std::string& host, std::uint64_t unix_time,
                                                  const proto::Strings& signature_algorithms) const {
    if (!is_for_host) {
        return "not a host certificate";
    }
    if (unix_time < valid_after) {
        return "not yet valid";
    }
    if (unix_time >= valid_before) {
        return "expired";
    }
    if (principals.empty()) {
        return "it lacks a principal list";
    }
    if (std::ranges::none_of(principals,
                             [&](const auto& pattern) { return proto::matches(pattern, host); })) {
        return "name is not a listed principal";
    }
    if (has_critical_options) {
        return "it contains unsupported critical options";
    }
    if (const std::string algorithm = key_type(signature); !proto::has(signature_algorithms, algorithm)) {
        return proto::cat("signed with ", algorithm, ", which CASignatureAlgorithms does not allow");
    }
    return std::nullopt;
}

} // namespace broker
