#include "broker/auth/authenticate.hpp"

#include "broker/auth/kerberos_login.hpp"
#include "broker/auth/key_login.hpp"
#include "broker/auth/password_login.hpp"

namespace broker {
namespace {

using Outcome = Userauth::Outcome;

constexpr int max_factors = 8;

struct Attempt {
    std::string method;
    PasswordSource source;
};

/// What worked before goes first, so that a reconnect leaves no failed attempts in the server's log.
/// A stored password serves even a caller that has turned passwords off, as a tool that has none may.
std::vector<Attempt> plan(const proto::Authentication& caller, bool keys_only) {
    std::vector<Attempt> attempts{{"password", PasswordSource::remembered},
                                  {"keyboard-interactive", PasswordSource::remembered}};
    proto::Strings methods = caller.methods;
    if (caller.kerberos.enabled) {
        methods.insert(methods.begin() +
                           std::min<std::ptrdiff_t>(caller.kerberos.position, std::ssize(methods)),
                       "gssapi-with-mic");
    }
    for (const auto& method : methods) {
        attempts.push_back({method, PasswordSource::person});
    }
    attempts.push_back({"password", PasswordSource::command});
    attempts.push_back({"keyboard-interactive", PasswordSource::command});
    std::erase_if(attempts,
                  [&](const Attempt& attempt) { return keys_only && attempt.method != "publickey"; });
    return attempts;
}

Task<Outcome> take(const Attempt& attempt, KerberosLogin& kerberos, KeyLogin& keys,
                   PasswordLogin& passwords) {
    if (attempt.method == "gssapi-with-mic") {
        return kerberos.attempt();
    }
    if (attempt.method == "publickey") {
        return keys.attempt();
    }
    return attempt.method == "password" ? passwords.attempt_password(attempt.source)
                                        : passwords.attempt_interactive(attempt.source);
}

[[noreturn]] void deny(const Userauth& userauth, const KeyLogin& keys, const PasswordLogin& passwords,
                       bool keys_only) {
    const auto& host = userauth.host();
    const std::string denial = proto::cat(host.endpoint.user, '@', host.endpoint.host,
                                          ": Permission denied (", proto::join(userauth.methods(), ","), ')');
    for (const auto& method : host.authentication.openssh_methods) {
        const bool was_ours = method == "gssapi-with-mic" && host.authentication.kerberos.enabled;
        if (userauth.offers(method) && !passwords.tried() && !was_ours) {
            proto::fail(proto::Cause::needs_openssh, denial, "; the server also takes ", method);
        }
    }
    if (keys.missed_token()) {
        proto::fail(proto::Cause::needs_openssh, denial, "; a FIDO key works only through the agent");
    }
    proto::Strings reasons = userauth.problems();
    const bool lacked_password =
        !passwords.tried() && (userauth.offers("password") || userauth.offers("keyboard-interactive"));
    proto::Hint hint;
    if (keys_only) {
        reasons.emplace_back("no password is sent, as the host key has changed");
        hint.kind = proto::Hint::Kind::host_key_changed;
    } else if (passwords.lacked_code()) {
        hint = {proto::Hint::Kind::give_code, host.login_command()};
    } else if (lacked_password) {
        hint = {proto::Hint::Kind::give_password, host.login_command()};
    }
    const bool says_no_more = reasons.empty() && hint.kind == proto::Hint::Kind::none;
    reasons.insert(reasons.begin(), denial);
    throw proto::Failure(proto::Cause::denied, proto::join(reasons, "; ") + (says_no_more ? "." : ""), hint);
}

} // namespace

Task<Credentials> authenticate(Userauth& userauth, const AuthContext& context) {
    const auto& caller = userauth.host().authentication;
    const std::string probe = userauth.request("none").bytes();
    Outcome outcome = co_await userauth.exchange(probe, {}, userauth.host().connect_timeout);

    const bool offers_kerberos = userauth.offers("gssapi-with-mic");
    KerberosLogin kerberos(userauth);
    KeyLogin keys(userauth, context.keyring, context.secrets);
    PasswordSupply supply(userauth, context.secrets, context.rejections, context.password_command,
                          context.subject);
    PasswordLogin passwords(userauth, supply, context.remember_password);
    if (!context.remember_password) {
        context.secrets.forget_passwords();
    }
    const std::vector<Attempt> attempts = plan(caller, context.keys_only);
    proto::Strings passed;
    while (outcome != Outcome::success) {
        userauth.prompter().report(proto::LoginStage::methods, "Authentications that can continue: ",
                                   proto::join(userauth.methods(), ","));
        // ssh-copy-id asks whether its key works, and a stored password must not answer for it.
        const bool tests_key = caller.own_key_only && !proto::has(passed, "publickey");
        supply.allow_stored(!tests_key && !userauth.prompter().brings_password());
        outcome = Outcome::failure;
        for (auto attempt = attempts.begin(); attempt != attempts.end() && outcome == Outcome::failure;
             ++attempt) {
            if (userauth.offers(attempt->method)) {
                outcome = co_await take(*attempt, kerberos, keys, passwords);
            }
            if (outcome != Outcome::failure) {
                passed.push_back(attempt->method);
            }
        }
        if (outcome == Outcome::failure || passed.size() > max_factors) {
            deny(userauth, keys, passwords, context.keys_only);
        }
    }
    supply.advise();
    co_return Credentials{passed.empty() ? "none" : proto::join(passed, "+"),
                          proto::has(passed, "publickey"),
                          keys.accepted_file(),
                          passwords.used_password() || passwords.used_code(),
                          passwords.used_code() || keys.used_token(),
                          kerberos.principal(),
                          offers_kerberos && (!caller.kerberos.enabled || kerberos.lacked_ticket())};
}

} // namespace broker
