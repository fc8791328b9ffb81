#include "broker/delegation/rules/shim_shell.hpp"

#include "broker/ssh/splice.hpp"
#include "delegation_scripts.hpp"

namespace broker {
namespace {

using proto::cat;
using proto::shell_quote;

constexpr Duration setup_timeout = 30s;
constexpr Duration obstacle_memory = 30s;
constexpr Duration min_shell_life = 500ms;
/// For the shell's connection to show life, while a call waits on it.
constexpr Duration reply_timeout = 3s;
constexpr std::size_t max_open_calls = 256;

} // namespace

ShimShell::ShimShell(std::shared_ptr<Route> route, AcquireRequest acquisition, ShimSet shims)
    : route_(std::move(route)), acquisition_(std::move(acquisition)), shims_(std::move(shims)),
      grant_name_("grant-" + proto::hex(random_bytes(12))) {
    acquisition_.use = Use::transfer;
}

std::string ShimShell::setup_script() const {
    const std::string base = folder_.empty() ? "" : folder_.substr(0, folder_.rfind('/') + 1);
    return cat("base=", base, " folder_name=", shims_.folder_name, " grant_name=", grant_name_,
               "\nrelay_script=", shell_quote(scripts::relay), "\nwrite_programs() {\n", shims_.programs,
               "}\n", scripts::shim_shell);
}

Task<std::optional<ShimShell::Obstacle>> ShimShell::start() {
    LeasedChannel session = co_await open_session(*route_, acquisition_);
    Lease& lease = *session.lease;
    lease.set_serving(true);
    lease.activity().kind = "delegation";
    lease.activity().command = "shell";
    const Record record = lease.pooled().attached<Record>();
    RemoteShell& shell = shell_.emplace(std::move(session), setup_timeout);
    shell.channel().on_change(changed_.waker());
    shell.send(setup_script());
    std::optional<proto::Strings> greeting;
    while (!(greeting = shell.take_greeting())) {
        if (!shell.channel().error().empty()) {
            proto::fail(proto::Cause::unreachable, "connection to ", route_->address.host,
                        " lost: ", shell.channel().error());
        }
        if (Clock::now() >= shell.greeting_deadline() || !shell.channel().exit_signal().empty()) {
            proto::fail("setting up delegation on ", route_->address.text(), " timed out, or was killed");
        }
        if (shell.will_not_greet() && record.has_worked) {
            proto::fail("setting up delegation on ", route_->address.text(), " failed: its shell ended");
        }
        if (shell.will_not_greet()) {
            // That may have been a forced command, which must not run unasked again.
            co_return Obstacle{std::string(RemoteShell::no_shell), never};
        }
        shell.flush();
        collect_errors(shell.channel(), nullptr);
        co_await changed_.wait(shell.greeting_deadline());
    }
    greeting->resize(2);
    const std::string& folder = greeting->front();
    if (!folder.starts_with('/') || !proto::is_made_of(folder, "_./-")) {
        co_return Obstacle{
            "none of $TMPDIR, /var/tmp, $HOME and /dev/shm can hold a private folder with programs and FIFOs",
            Clock::now() + obstacle_memory};
    }
    lease.pooled().attached<Record>().has_worked = true;
    folder_ = folder;
    login_shell_ = greeting->back();
    co_return std::nullopt;
}

Task<> ShimShell::serve(std::function<void(ShimRequest)> on_call) {
    const AtExit give_up([this] {
        given_up_ = true;
        shell_.reset();
        changed_.notify();
    });
    while (true) {
        const Time began = Clock::now();
        co_await serve_shell(on_call);
        shell_.reset();
        co_await sleep_for(began + min_shell_life - Clock::now());
        if (const auto obstacle = co_await start()) {
            proto::fail("no more delegation from ", route_->address.text(), ": ", obstacle->reason);
        }
    }
}

/// Until the shell ends. Replies that an earlier shell did not acknowledge are sent again.
Task<> ShimShell::serve_shell(const std::function<void(ShimRequest)>& on_call) {
    Channel& channel = shell_->channel();
    const Lease& lease = *shell_->session().lease;
    std::set<std::string> replied;
    while (!channel.eof() && !channel.gone() && !channel.exited()) {
        while (auto request = shell_->take_request()) {
            if (request->kind == ShimRequest::Kind::ack && replied.erase(request->id) > 0) {
                unacknowledged_.erase(request->id);
                open_calls_.erase(request->id);
                changed_.notify();
            } else if (request->kind == ShimRequest::Kind::call && open_calls_.size() < max_open_calls &&
                       open_calls_.insert(request->id).second) {
                on_call(std::move(*request));
            }
        }
        for (const auto& [id, line] : unacknowledged_) {
            shell_->send(replied.insert(id).second ? line : "");
        }
        shell_->flush();
        collect_errors(channel, nullptr);
        const Time keepalive = lease.keep_alive(channel);
        const Time check = replied.empty() ? never : Clock::now() + reply_timeout;
        if (channel.gone()) {
            co_return;
        }
        const bool woken = co_await changed_.wait(std::min(keepalive, check));
        // The transfer itself may be on another connection, and must not wait for a frozen one.
        if (!woken && Clock::now() >= check && lease.pooled().rebuildable()) {
            if (!co_await lease.connection().prove_alive(reply_timeout)) {
                co_return;
            }
        }
    }
}

Task<> ShimShell::reply(std::string id, std::string word, std::string text) {
    std::erase(text, '\0');
    unacknowledged_[id] = cat("reply ", id, ' ', word, ' ', shell_quote(text), '\n');
    changed_.notify();
    while (unacknowledged_.contains(id) && !given_up_) {
        co_await changed_.wait();
    }
}

Task<> ShimShell::finish(std::string id, std::uint32_t status, std::string errors) {
    return reply(std::move(id), cat(status), std::move(errors));
}

Task<> ShimShell::pass(std::string id, Prompts prompts, std::string hint) {
    return reply(std::move(id), prompts == Prompts::seen ? "pass" : "unseen", std::move(hint));
}

/// The shims stay for as long as this pid runs. If they have gone already, the command must not start.
std::string ShimShell::sign_in() const {
    const std::string grant = cat(folder_, '/', grant_name_);
    return cat("sh -c 'echo $PPID 2>/dev/null >", grant, "/pid; test -d ", grant,
               " || { echo broker: the shims on the source have gone >&2; exit 1; }' || exit 255 ; ");
}

std::string ShimShell::wrap(std::string command, std::optional<std::uint32_t> inner_shell_at) const {
    const std::string for_sh =
        cat("SSH_BROKER_SHIMS=", folder_, "/bin SSH_BROKER_GRANT=", grant_name_, " PATH=", folder_,
            "/bin:$PATH ; export PATH SSH_BROKER_SHIMS SSH_BROKER_GRANT ; ");
    std::string for_login_shell = for_sh;
    if (login_shell_.ends_with("csh")) {
        for_login_shell = cat("setenv PATH \"", folder_, "/bin:$PATH\" ; setenv SSH_BROKER_SHIMS ", folder_,
                              "/bin ; setenv SSH_BROKER_GRANT ", grant_name_, " ; ");
    } else if (login_shell_ == "fish") {
        for_login_shell = cat("set -gx PATH ", folder_, "/bin $PATH ; set -gx SSH_BROKER_SHIMS ", folder_,
                              "/bin ; set -gx SSH_BROKER_GRANT ", grant_name_, " ; ");
    }
    if (inner_shell_at && *inner_shell_at <= command.size()) {
        command.insert(*inner_shell_at, for_sh);
    }
    return cat(sign_in(), for_login_shell, command);
}

std::string ShimShell::relay_command(const std::string& id) const {
    return cat("exec sh ", folder_, '/', grant_name_, "/relay ", id);
}

} // namespace broker
