#include "broker/delegation/depot.hpp"

#include "broker/log/log.hpp"
#include "broker/ssh/splice.hpp"
#include "delegation_scripts.hpp"

namespace broker {
namespace {

using proto::cat;
using proto::shell_quote;

constexpr std::string_view greeting = "\nssh-broker-depot";
constexpr std::string_view no_shell =
    "it does not run sh; if it has a forced command, take it out of the rule";
constexpr Duration linger = 500ms;
constexpr Duration unfit_memory = 30s;
constexpr std::size_t max_unsent_bytes = 4 << 20;

/// The same for every command from this account on this controller, as plays record PATH and use it later.
std::string folder_name(const Route& route) {
    std::array<char, 256> controller{};
    ::gethostname(controller.data(), controller.size() - 1);
    return ".ssh-broker-" +
           proto::hex(
               sha256(cat(controller.data(), ' ', ::geteuid(), ' ', route.address.text())).substr(0, 8));
}

std::string setup_script(const Route& route, const std::string& nonce) {
    return cat("folder_name=", folder_name(route), " nonce=", nonce,
               "\nssh_script=", shell_quote(scripts::ssh), "\nrsync_script=", shell_quote(scripts::rsync),
               "\nsshpass_script=", shell_quote(scripts::sshpass),
               "\nrelay_script=", shell_quote(scripts::relay), '\n', scripts::depot);
}

std::string without_nul(std::string text) {
    std::erase(text, '\0');
    return text;
}

} // namespace

Task<> Depot::start(Demand demand) {
    demand.use = Use::transfer;
    shell_ = Opened();
    Opened shell = co_await open_session(*route_, demand);
    shell.lease->standing = true;
    // With one connection, commands could take every slot before a refusal had shown how few there are.
    if (!shell.lease->held().rebuildable() || route_->settings().max_connections == 1) {
        co_await measure_session_limit(*route_, shell.lease->held());
    }
    shell.lease->activity.kind = "delegation";
    shell.lease->activity.command = "stand-ins";
    shell.lease->activity.pid = 0;
    shell.channel->on_change(changed_.waker());
    const std::size_t request = shell.channel->request("exec", proto::Writer().string("exec sh").bytes());
    nonce_ = "d" + proto::hex(random_bytes(6));
    unsent_.clear();
    unsent_.append(setup_script(*route_, nonce_));
    for (const Time deadline = Clock::now() + 20s; !read_greeting(*shell.channel);) {
        if (!shell.channel->trouble().empty()) {
            proto::fail(proto::Cause::unreachable, "connection to ", route_->address.host,
                        " lost: ", shell.channel->trouble());
        }
        if (shell.channel->eof() || shell.channel->reply(request) == false || Clock::now() >= deadline) {
            shell.lease->held().lacks_sh = true;
            give_up(std::string(no_shell));
            co_return;
        }
        unsent_.consume(shell.channel->write(unsent_.view()));
        co_await changed_.wait(deadline);
    }
    if (!folder_.starts_with('/') || !proto::is_made_of(folder_, "_./-")) {
        give_up("none of $TMPDIR, /var/tmp, $HOME and /dev/shm can hold a private folder with programs and "
                "FIFOs");
        co_return;
    }
    shell_ = std::move(shell);
}

Task<std::optional<std::string>> Depot::ensure_running(Demand demand) {
    // A command must not be sent a PATH whose desk has died with its connection.
    if (const auto lease = shell_.lease; running() && age_of(lease->connection().last_heard()) >= 2s) {
        co_await lease->connection().prove_alive(3s);
    }
    while (starting_) {
        co_await changed_.wait();
    }
    last_used_ = Clock::now();
    if (std::ranges::any_of(route_->connections(), &Held::lacks_sh)) {
        co_return std::string(no_shell);
    }
    if (Clock::now() < unfit_until_) {
        co_return unfit_because_;
    }
    if (!running() || shell_.lease->connection().silent() ||
        (handlers_.empty() && shell_.lease->held().tenure.retired)) {
        starting_ = true;
        const AtExit started([this] {
            starting_ = false;
            last_used_ = Clock::now();
            changed_.notify();
            if (!std::exchange(serving_, true)) {
                Job(route_->lane(), serve(shared_from_this())).detach();
            }
        });
        co_await start(std::move(demand));
    }
    co_return running() ? std::nullopt : std::optional(unfit_because_);
}

/// Skips whatever the login shell's start-up files have printed.
bool Depot::read_greeting(Channel& channel) {
    collect_errors(channel, nullptr);
    const auto output = channel.output().view();
    const auto start = output.find(greeting);
    const auto end = start == std::string_view::npos ? start : output.find('\n', start + 1);
    if (end == std::string_view::npos) {
        return false;
    }
    auto words = proto::split(output.substr(start, end - start), " \n");
    words.resize(3);
    folder_ = words[1];
    login_shell_ = words[2];
    channel.consumed(end + 1);
    channel.output().consume(end + 1);
    return true;
}

void Depot::read_petitions() {
    Channel& channel = *shell_.channel;
    collect_errors(channel, nullptr);
    std::string_view rest = channel.output().view();
    while (auto petition = Petition::take(rest)) {
        if (const auto handler = handlers_.find(petition->token);
            handler != handlers_.end() && handler->second) {
            handler->second(std::move(*petition));
        } else {
            log::warning("refused ", route_->address.text(),
                         ": it has no grant, or the command that carried it has ended");
            pass(petition->id, "broker: the command that carried this grant has ended");
        }
    }
    const std::size_t taken = channel.output().size() - rest.size();
    channel.consumed(taken);
    channel.output().consume(taken);
    if (unsent_.size() > max_unsent_bytes) {
        proto::fail("it does not read the answers");
    }
}

Task<> Depot::serve(std::shared_ptr<Depot> self) {
    while (true) {
        try {
            if (running()) {
                self->read_petitions();
                unsent_.consume(shell_.channel->write(unsent_.view()));
            }
        } catch (const proto::Failure& failure) {
            give_up(failure.what());
        }
        const bool needed = starting_ || !handlers_.empty();
        if (!starting_ && (!running() || (!needed && Clock::now() >= last_used_ + linger))) {
            close_shell();
            if (!needed && Clock::now() >= unfit_until_) {
                break;
            }
        }
        co_await changed_.wait(needed ? never : running() ? last_used_ + linger : unfit_until_);
    }
    serving_ = false;
}

/// The shell cleans up when its stdin ends, which closing the channel brings about.
void Depot::close_shell() {
    shell_ = Opened();
    unsent_.clear();
}

void Depot::give_up(const std::string& reason) {
    log::warning("no delegation from ", route_->address.text(), ": ", reason);
    unfit_because_ = reason;
    unfit_until_ = Clock::now() + unfit_memory;
    close_shell();
    changed_.notify();
}

void Depot::enrol(const std::string& token, Handler handler) {
    handlers_[token] = std::move(handler);
}

void Depot::withdraw(const std::string& token) {
    handlers_.erase(token);
    last_used_ = Clock::now();
    changed_.notify();
}

std::string Depot::wrap(const std::string& command, const std::string& token) const {
    const std::string grant = cat(nonce_, '.', token);
    const std::string for_sh =
        cat("PATH=", folder_, "/bin:$PATH SSH_BROKER_GRANT=", grant, " ; export PATH SSH_BROKER_GRANT ; ");
    std::string wrapped = command;
    // sudo resets the environment, so set it again inside. Ansible has this part in single quotes, for sh.
    constexpr std::string_view marker = "echo BECOME-SUCCESS-";
    if (const auto start = wrapped.find(marker); start != std::string::npos) {
        const auto end = wrapped.find_first_not_of("abcdefghijklmnopqrstuvwxyz", start + marker.size());
        if (end != std::string::npos && wrapped.compare(end, 3, " ; ") == 0) {
            wrapped.insert(end + 3, for_sh);
        }
    }
    if (login_shell_.ends_with("csh")) {
        return cat("setenv PATH \"", folder_, "/bin:$PATH\" ; setenv SSH_BROKER_GRANT ", grant, " ; ",
                   wrapped);
    }
    if (login_shell_ == "fish") {
        return cat("set -gx PATH ", folder_, "/bin $PATH ; set -gx SSH_BROKER_GRANT ", grant, " ; ", wrapped);
    }
    return for_sh + wrapped;
}

std::string Depot::relay_command(const std::string& id) const {
    return cat("exec sh ", folder_, '/', nonce_, "/relay ", id);
}

void Depot::say(const std::string& line) {
    if (running()) {
        unsent_.append(line + '\n');
        unsent_.consume(shell_.channel->write(unsent_.view()));
    }
}

void Depot::go(const std::string& id) {
    say(cat("reply ", id, " go"));
}

void Depot::finish(const std::string& id, std::uint32_t status, const std::string& errors) {
    say(cat("finish ", id, ' ', status, ' ', shell_quote(without_nul(errors))));
}

void Depot::pass(const std::string& id, const std::string& hint) {
    say(cat("finish ", id, " pass ", shell_quote(without_nul(hint))));
}

} // namespace broker
