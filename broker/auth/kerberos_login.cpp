#include "broker/auth/kerberos_login.hpp"

namespace broker {
namespace {

using Operation = proto::LocalOperation::Kind;

constexpr std::string_view kerberos_method = "gssapi-with-mic";
/// 1.2.840.113554.1.2.2, in DER.
constexpr std::string_view kerberos_mechanism = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
constexpr int max_token_rounds = 8;

} // namespace

Task<std::string> kerberos_principal(Prompter& caller, proto::Kerberos settings) {
    const proto::LocalOperation operation{.kind = Operation::kerberos_principal,
                                          .kerberos = std::move(settings)};
    const proto::LocalResult result = co_await caller.perform(operation);
    if (!result.error.empty()) {
        caller.debug("No Kerberos: ", result.error);
    }
    co_return result.error.empty() ? result.output : "";
}

Task<proto::LocalResult> KerberosLogin::ask(Operation kind, std::string input) {
    const proto::Host& host = userauth_.host();
    const proto::Kerberos& settings = host.authentication.kerberos;
    const std::string& server =
        settings.server_identity.empty() ? host.endpoint.host : settings.server_identity;
    const proto::LocalOperation operation{kind, {"host@" + server}, std::move(input), settings};
    proto::LocalResult result = co_await userauth_.prompter().perform(operation);
    if (result.output.size() > Transport::max_message_bytes / 2) {
        result.error = "the token is too large";
    }
    if (!result.error.empty()) {
        userauth_.note("Kerberos: " + result.error);
    }
    co_return result;
}

Task<Userauth::Outcome> KerberosLogin::attempt() {
    if (std::exchange(tried_, true)) {
        co_return Userauth::Outcome::failure;
    }
    const std::string principal =
        co_await kerberos_principal(userauth_.prompter(), userauth_.host().authentication.kerberos);
    lacked_ticket_ = principal.empty();
    if (lacked_ticket_) {
        co_return Userauth::Outcome::failure;
    }
    // The ticket first, so that a host outside the realm costs no attempt.
    proto::LocalResult first = co_await ask(Operation::kerberos_token, "");
    if (!first.error.empty()) {
        co_return Userauth::Outcome::failure;
    }
    const std::string request = userauth_.request(kerberos_method).u32(1).string(kerberos_mechanism).bytes();
    Userauth::Outcome outcome = co_await userauth_.exchange(request);
    if (outcome == Userauth::Outcome::more) {
        outcome = co_await converse(std::move(first));
        principal_ = outcome == Userauth::Outcome::failure ? "" : principal;
    }
    co_return outcome;
}

Task<Userauth::Outcome> KerberosLogin::converse(proto::LocalResult step) {
    for (int round = 0; round < max_token_rounds && step.error.empty(); ++round) {
        if (!step.output.empty()) {
            userauth_.connection().send(begin(Message::userauth_gssapi_token).string(step.output).bytes(),
                                        {});
        }
        if (step.complete) {
            const std::string data = proto::Writer()
                                         .string(userauth_.connection().negotiated().session_id)
                                         .raw(userauth_.request(kerberos_method).bytes())
                                         .bytes();
            const proto::LocalResult mic = co_await ask(Operation::kerberos_sign, data);
            if (!mic.error.empty()) {
                break;
            }
            userauth_.connection().send(begin(Message::userauth_gssapi_mic).string(mic.output).bytes(), {});
        }
        if (const auto outcome = co_await userauth_.await_reply(); outcome != Userauth::Outcome::more) {
            co_return outcome;
        }
        if (userauth_.reply_number() == Message::userauth_gssapi_token && !step.complete) {
            std::string token(userauth_.details().string());
            step = co_await ask(Operation::kerberos_token, std::move(token));
        } else {
            // An error, or an error token. The server's verdict follows.
            userauth_.note("Kerberos: the server did not accept the ticket");
            step = {};
        }
    }
    co_return Userauth::Outcome::failure;
}

} // namespace broker
