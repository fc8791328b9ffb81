#include "broker/pool/current_login.hpp"

#include "broker/pool/leased_channel.hpp"
#include "broker/ssh/splice.hpp"

namespace broker {
namespace {

using proto::cat;

constexpr Duration check_timeout = 5s;
constexpr std::string_view current_word = "ssh-broker-login-is-current";

/// For sh, with `since` set. Any change under /etc counts, so no list of files can fall short, and so does
/// a reload of sshd. The rest is
/// for accounts in a directory such as LDAP.
constexpr std::string_view check_script = R"sh(
find /etc -prune -newerct "$since" >/dev/null || exit
test -z "$(find /etc/ "$HOME/.ssh/" /run/nologin /run/sshd.pid -name .git -prune -o -newerct "$since" -print -quit)" || exit
groups_of() { id -G "$@" | tr ' ' '\n' | sort -u; }
test "$(groups_of)" = "$(groups_of "$USER")" || exit
grep -q "^$USER:" /etc/passwd || test "$(getent passwd "$USER" | cut -d: -f3,6,7)" = "$(id -u):$HOME:$SHELL" || exit
)sh";

/// A host that never passes, for want of GNU's `find` perhaps, is seldom asked: that would only add to
/// each login.
bool is_worth_asking(std::uint32_t misses_in_a_row) {
    return misses_in_a_row < 3 || misses_in_a_row % 16 == 0;
}

Task<bool> host_is_unchanged(const LeasedChannel& session) {
    const auto age =
        std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - session.lease->pooled().login_began);
    const std::string script = cat("since='", std::to_string(static_cast<double>(age.count()) / 1000),
                                   " seconds ago'", check_script, "echo ", current_word, '\n');
    Channel& channel = *session.channel;
    session.lease->activity().kind = "command";
    session.lease->activity().command = "/bin/sh";
    const std::size_t exec = request_exec(channel, "/bin/sh");
    Condition changed;
    channel.on_change(changed.waker());
    std::string_view unsent = script;
    const Time deadline =
        Clock::now() + check_timeout + 4 * session.lease->connection().channels().round_trip();
    while (!channel.eof() && !channel.gone() && channel.reply(exec) != false && Clock::now() < deadline) {
        unsent.remove_prefix(channel.write(unsent));
        if (unsent.empty()) {
            channel.write_eof();
        }
        collect_errors(channel, nullptr);
        co_await changed.wait(deadline);
    }
    co_return proto::contains(channel.output().view(), current_word);
}

/// Gives a login the password that its caller has already been asked for, as sshpass answers only once. It
/// belongs to one acquisition, so no other host that the caller logs in to can get it.
class PasswordInHand : public ForwardingPrompter {
public:
    PasswordInHand(std::shared_ptr<Prompter> caller, std::optional<Secret> password)
        : ForwardingPrompter(std::move(caller)), password_(std::move(password)) {}

    Task<std::optional<Secret>> ask(proto::Prompt prompt) override {
        const bool fits = prompt.kind == proto::Prompt::Kind::password && !prompt.for_jump_host;
        if (fits && password_ && !is_given_.exchange(true)) {
            co_return password_;
        }
        co_return co_await ForwardingPrompter::ask(std::move(prompt));
    }

private:
    const std::optional<Secret> password_;
    std::atomic<bool> is_given_ = false;
};

/// A new login would have tried it, and perhaps failed.
Task<bool> brings_other_password(AcquireRequest& acquisition, Route& route, const PooledConnection& pooled) {
    if (!acquisition.prompter->brings_password() || !pooled.login.credentials.used_secret) {
        co_return false;
    }
    if (route.login.passwords().size() != 1) {
        co_return true;
    }
    const std::string prompt = route.login.passwords().begin()->first.prompt;
    const Secret remembered = route.login.passwords().begin()->second;
    const std::string account = cat(route.address.user, '@', route.address.host);
    const std::string question = prompt.empty() ? account + "'s password: " : cat('(', account, ") ", prompt);
    const proto::Prompt preview{proto::Prompt::Kind::password, question};
    const auto brought = co_await acquisition.prompter->ask(preview);
    acquisition.prompter = std::make_shared<PasswordInHand>(acquisition.prompter, brought);
    co_return !brought || brought->view() != remembered.view();
}

bool is_replaceable(const std::shared_ptr<PooledConnection>& pooled) {
    return pooled->state().in_service() && pooled->rebuildable();
}

bool may_be_outdated(const std::shared_ptr<PooledConnection>& pooled) {
    const bool is_brand_new =
        !pooled->has_run_command && Clock::now() < pooled->state().lifetime.opened() + 5s;
    return is_replaceable(pooled) && !is_brand_new;
}

void retire_logins_before(Route& route, Time time) {
    for (const auto& pooled : route.connections()) {
        if (is_replaceable(pooled) && pooled->login_began < time) {
            pooled->state().lifetime.retire();
            pooled->on_outdated();
        }
    }
    route.wake();
}

} // namespace

Task<> retire_outdated_logins(Route& route, AcquireRequest& acquisition) {
    if (std::ranges::none_of(route.connections(), may_be_outdated) || route.scheduler().term().hold) {
        co_return;
    }
    const Time arrival = Clock::now();
    if (!is_worth_asking(route.outdated_in_a_row++)) {
        retire_logins_before(route, arrival);
        co_return;
    }
    AcquireRequest asking = acquisition;
    asking.returning = true; // so that it is not counted as a caller
    const LeasedChannel session = co_await open_session(route, asking);
    const PooledConnection& pooled = session.lease->pooled();
    bool is_current = pooled.login_began >= arrival || !pooled.rebuildable();
    if (!is_current) {
        const bool differs = co_await brings_other_password(acquisition, route, pooled);
        if (!differs) {
            is_current = co_await host_is_unchanged(session);
        }
    }
    route.outdated_in_a_row = is_current ? 0 : route.outdated_in_a_row;
    retire_logins_before(route, is_current ? pooled.login_began : arrival);
}

} // namespace broker
