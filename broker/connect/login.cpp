#include "broker/connect/login.hpp"

#include "broker/async/network.hpp"
#include "broker/connect/host_trust.hpp"
#include "broker/hostkeys/preload.hpp"
#include "broker/hostkeys/public_key.hpp"

namespace broker {
namespace {

using proto::cat;
using proto::Cause;
using Level = proto::Notice::Level;

constexpr int max_early_drops = 12;

[[noreturn]] void fail_host_key(Cause cause, HostKeyStatus status, const std::string& complaint) {
    using Kind = proto::Hint::Kind;
    throw proto::Failure(cause, "Host key verification failed: " + complaint,
                         {status == HostKeyStatus::unknown ? Kind::check_host_key : Kind::host_key_changed});
}

/// One login, from the first byte to the last.
class LoginAttempt {
public:
    LoginAttempt(const LoginRequest& request, RemoteServer& server, LoginServices& services)
        : request_(request), host_(request.target.host), prompter_(*request.prompter), server_(server),
          services_(services) {}

    Task<LoginResult> run();

private:
    Task<proto::Fd> dial();
    Task<Connection::Ends> run_proxy();
    Task<> start_connection();
    Task<> shake_hands();
    Task<> reach();
    Task<HostKeyCheck::Verdict> verify();
    [[nodiscard]] HostKeyCheck::Verdict verify_unattended(HostKeyCheck::Verdict verdict,
                                                          const TrustedKey& trusted) const;
    Task<bool> confirm();
    void record(const HostKeyCheck& check);
    [[nodiscard]] bool is_direct() const {
        return request_.target.jumps.empty() && host_.endpoint.proxy_command.empty();
    }
    /// Time that a person spends answering a jump host does not count.
    [[nodiscard]] Time deadline_from(Time start) const {
        return std::max(start, jump_prompter_->last_busy()) + host_.connect_timeout;
    }
    [[nodiscard]] proto::Socket destination() const { return {host_.endpoint.host, host_.endpoint.port}; }

    const LoginRequest& request_;
    const proto::Host& host_;
    Prompter& prompter_;
    RemoteServer& server_;
    LoginServices& services_;
    HostKeyCheck known_{host_, services_.known_hosts};
    const std::shared_ptr<JumpPrompter> jump_prompter_ = request_.jump_prompter;
    std::shared_ptr<Connection> connection_;
    std::shared_ptr<ProxyCommand> proxy_;
    std::string address_;
    std::vector<Hop> jumps_;
    bool confirmed_ = false;
};

Task<proto::Fd> LoginAttempt::dial() {
    const DialOptions options{host_.family, host_.endpoint.bind_address, host_.connect_timeout};
    const proto::Socket place = destination();
    for (std::uint32_t attempt = 1;; ++attempt) {
        try {
            co_return co_await connect_to(place, options);
        } catch (const proto::Failure&) {
            if (attempt >= host_.connection_attempts) {
                throw;
            }
        }
        co_await sleep_for(1s);
    }
}

Task<Connection::Ends> LoginAttempt::run_proxy() {
    proxy_ =
        std::make_shared<ProxyCommand>(server_.executor, request_.target, jump_prompter_, services_.relay);
    for (const Time start = Clock::now(); Clock::now() < deadline_from(start);) {
        if (auto ends = co_await proxy_->take_ends(deadline_from(start))) {
            co_return std::move(*ends);
        }
    }
    proto::fail(Cause::unreachable, "connect to host ", destination().text(), ": the ProxyCommand timed out");
}

Task<> LoginAttempt::start_connection() {
    const auto reservation = co_await services_.reserve_descriptors(Clock::now() + host_.connect_timeout);
    Connection::Ends ends;
    request_.on_reaching(true);
    if (is_direct()) {
        prompter_.report(proto::LoginStage::connecting, "Connecting to ", destination().text());
        ends.input = co_await dial();
        address_ = peer_of(ends.input.get()).host;
    } else if (request_.target.jumps.empty()) {
        prompter_.report(proto::LoginStage::running_proxy, "Executing proxy command: exec ",
                         host_.endpoint.proxy_command);
        ends = co_await run_proxy();
    } else {
        auto opening = services_.tunnel(request_.target.last_jump(), destination(), jump_prompter_);
        JumpTunnel tunnel = co_await std::move(opening);
        ends.input = std::move(tunnel.socket);
        jumps_ = std::move(tunnel.hops);
    }
    proto::os::outlast_outages(ends.input.get());
    proto::Algorithms offer = host_.algorithms;
    offer.host_keys = known_.ordered_algorithms();
    offer.compression = offer.compression && request_.settings.compression.value_or(false);
    connection_ = Connection::start(server_.executor, std::move(ends), offer);
    connection_->keep(proxy_);
    connection_->set_upload_probes(host_.keepalive.interval > 0s);
}

Task<> LoginAttempt::shake_hands() {
    const Time start = Clock::now();
    try {
        while (!co_await connection_->await_handshake(deadline_from(start))) {
            if (Clock::now() >= deadline_from(start)) {
                proto::fail(Cause::unreachable, "Connection timed out during ",
                            connection_->transport().greeted() ? "key" : "banner", " exchange");
            }
        }
    } catch (const proto::Failure& failure) {
        proto::fail(failure.cause(),
                    failure.cause() == Cause::needs_openssh ? "Unable to negotiate with "
                                                            : "connect to host ",
                    destination().text(), ": ", failure.what());
    }
}

/// A busy sshd drops some connections before it greets them (MaxStartups), so those are tried again.
Task<> LoginAttempt::reach() {
    const AtExit reached([this] { request_.on_reaching(false); });
    const Time deadline = Clock::now() + std::min<Duration>(host_.connect_timeout, 10s);
    for (int drops = 0;; ++drops) {
        co_await start_connection();
        const Duration pause = std::min(20ms * (1 << drops), 1000ms) + Clock::now().time_since_epoch() % 20ms;
        try {
            co_await shake_hands();
            co_return;
        } catch (const proto::Failure& failure) {
            const bool dropped = connection_->closed() && !connection_->transport().greeted() &&
                                 host_.endpoint.proxy_command.empty();
            if (!dropped || drops == max_early_drops || Clock::now() + pause > deadline) {
                throw;
            }
            prompter_.debug(failure.what(), "; trying again");
        }
        co_await sleep_for(pause);
    }
}

Task<bool> LoginAttempt::confirm() {
    const std::string& key = connection_->negotiated().host_key;
    proto::Prompt prompt{proto::Prompt::Kind::confirmation,
                         cat("The authenticity of host '", known_.name(),
                             address_.empty() ? "" : cat(" (", address_, ')'), "' can't be established.\n",
                             key_label(key), " key fingerprint is ", fingerprint(key),
                             ".\nAre you sure you want to continue connecting (yes/no/[fingerprint])? ")};
    for (int asked = 0; asked < 5 && !host_.authentication.batch_mode; ++asked) {
        const auto answer = co_await prompter_.ask(prompt);
        const std::string_view word = answer ? proto::trim(answer->view()) : "no";
        if (proto::lower(word) == "yes" || word == fingerprint(key)) {
            co_return true;
        }
        if (word.empty() || proto::lower(word) == "no") {
            break;
        }
        prompt.text = "Please type 'yes', 'no' or the fingerprint: ";
    }
    co_return false;
}

void LoginAttempt::record(const HostKeyCheck& check) {
    if (!known_.may_record(!request_.settings.password_command.empty())) {
        return;
    }
    const std::string& key = connection_->negotiated().host_key;
    try {
        if (const std::string name = check.record(key, address_); !name.empty()) {
            prompter_.tell(Level::info, cat("Warning: Permanently added '", name, "' (", key_label(key),
                                            ") to the list of known hosts."));
        }
    } catch (const proto::Failure& failure) {
        prompter_.tell(Level::info,
                       cat("Failed to add the host to the list of known hosts (", failure.what(), ")."));
    }
}

HostKeyCheck::Verdict LoginAttempt::verify_unattended(HostKeyCheck::Verdict verdict,
                                                      const TrustedKey& trusted) const {
    const std::string& key = connection_->negotiated().host_key;
    if (plain_key(key) != plain_key(trusted.key) || verdict.status == HostKeyStatus::revoked) {
        fail_host_key(Cause::denied, HostKeyStatus::changed,
                      known_.name() + " no longer has the key that was trusted");
    }
    const bool was_struck_out = trusted.was_listed && verdict.status == HostKeyStatus::unknown;
    if ((was_struck_out || !verdict.certificate_fault.empty()) && !verdict.trusts_key()) {
        fail_host_key(Cause::denied, verdict.status, verdict.complaint);
    }
    if (verdict.status == HostKeyStatus::unknown || verdict.action == HostKeyAction::ask) {
        verdict.action = HostKeyAction::accept;
    }
    return verdict;
}

Task<HostKeyCheck::Verdict> LoginAttempt::verify() {
    const std::string& key = connection_->negotiated().host_key;
    prompter_.report(proto::LoginStage::host_key, "Server host key: ", key_type(key), ' ', fingerprint(key));
    // Read afresh: another route to this server may have recorded it meanwhile.
    co_await preload_known_hosts(host_, services_.known_hosts);
    HostKeyCheck check(host_, services_.known_hosts);
    check.add_lines(co_await run_known_hosts_command(prompter_, check, key));
    auto verdict = check.judge(key, address_);
    if (request_.trusted_key) {
        co_return verify_unattended(verdict, *request_.trusted_key);
    }
    if (!verdict.certificate_fault.empty() &&
        (verdict.trusts_key() || verdict.action == HostKeyAction::ask)) {
        prompter_.tell(Level::error, verdict.certificate_fault);
    }
    if (!verdict.address_conflict.empty()) {
        prompter_.tell(Level::info, verdict.address_conflict);
    }
    if (verdict.action == HostKeyAction::ask) {
        confirmed_ = co_await confirm();
        verdict.action = confirmed_ ? HostKeyAction::accept_and_record : HostKeyAction::refuse;
    }
    if (verdict.action == HostKeyAction::accept_and_record) {
        record(check);
    } else if (verdict.action == HostKeyAction::accept_with_suspicion) {
        prompter_.tell(Level::error,
                       cat("WARNING: ", verdict.complaint, "; passwords and forwarding are disabled."));
    } else if (verdict.action != HostKeyAction::accept) {
        fail_host_key(verdict.action == HostKeyAction::refuse ? Cause::denied : Cause::needs_openssh,
                      verdict.status, verdict.complaint);
    }
    co_return verdict;
}

Task<LoginResult> LoginAttempt::run() {
    known_.add_lines(request_.listed_keys);
    co_await reach();
    const AtExit answered([this] { server_.login_slots.note_progress(); });
    const Negotiated& agreed = connection_->negotiated();
    prompter_.report(proto::LoginStage::handshake, "Remote version ", agreed.server_version, ", kex ",
                     agreed.key_exchange, ", cipher ", agreed.ciphers.front());
    const auto verdict = co_await verify();

    Userauth userauth(*connection_, host_, prompter_);
    const bool may_run_command = verdict.status == HostKeyStatus::known && verdict.in_user_file;
    if (!may_run_command && !request_.settings.password_command.empty()) {
        userauth.note("password_command is used only for a host key that was already in your known_hosts");
    }
    Keyring private_keyring;
    const AuthContext context{request_.target.reuse ? services_.keyring : private_keyring,
                              *request_.secrets,
                              server_.rejections,
                              may_run_command ? request_.settings.password_command : "",
                              verdict.action == HostKeyAction::accept_with_suspicion,
                              request_.settings.remember_password,
                              request_.subject};
    LoginResult result{.connection = connection_,
                       .address = address_,
                       .has_password_command = !request_.settings.password_command.empty(),
                       .host_key_trusted = verdict.trusts_key(),
                       .host_key_listed = verdict.status == HostKeyStatus::known,
                       .jumps = jumps_,
                       .proxy_lines = proxy_ ? proxy_->first_lines() : proto::Strings()};
    try {
        result.credentials = co_await authenticate(userauth, context);
    } catch (const proto::Failure& failure) {
        if (failure.cause() == Cause::denied || failure.cause() == Cause::needs_openssh) {
            throw;
        }
        // This caller's keys or slowness may be the reason, so it says nothing about the next caller.
        proto::fail("login to ", host_.endpoint.address().text(), " failed: ", failure.what());
    }
    // What a ProxyCommand asks for is its own affair, and is not remembered.
    if (!host_.endpoint.proxy_command.empty() && jump_prompter_->asked_secret()) {
        result.credentials.needs_person = true;
    }
    prompter_.debug("Authenticated to ", host_.endpoint.host, " using \"", result.credentials.methods, "\".");
    const bool is_in_own_file = confirmed_ || (verdict.in_user_file && !verdict.by_authority);
    if (host_.trust.updates != proto::KeyUpdates::no && is_in_own_file && connection_->is_openssh() &&
        !host_.trust.user_files.empty() && !known_.checks(address_)) {
        co_await update_host_keys(*connection_, host_, known_.name(), prompter_, services_.known_hosts);
    }
    connection_->channels().drop_announced_host_keys();
    co_return result;
}

} // namespace

Task<LoginResult> log_in(const LoginRequest& request, RemoteServer& server, LoginServices& services) {
    const proto::Host& host = request.target.host;
    // A jump host may be this very server, so a login that waits for one must not hold a slot.
    const bool needs_slot = request.target.via().empty();
    if (needs_slot) {
        co_await server.login_slots.acquire(Duration(host.connect_timeout) / 2);
    }
    const AtExit leave([&] {
        if (needs_slot) {
            server.login_slots.release();
        }
    });
    co_await preload_known_hosts(host, services.known_hosts);
    LoginAttempt login(request, server, services);
    co_return co_await login.run();
}

} // namespace broker
