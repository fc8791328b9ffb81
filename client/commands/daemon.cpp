#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/link/conversation.hpp"
#include "client/link/daemons.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

#include <map>
#include <thread>

/// The commands that look after the daemon itself.
namespace client {
namespace {

constexpr std::chrono::seconds exit_timeout{5};
constexpr std::chrono::seconds reconnection_timeout{5};

void await_exit(const proto::Fd& process, pid_t pid) {
    if (process && !await_input(process.get(), exit_timeout)) {
        proto::fail("the daemon (pid ", pid, ") takes no more calls, but has not exited yet");
    }
}

/// Says whether it has exited.
bool await_stop(DaemonLink& link, bool force) {
    const auto pid = static_cast<pid_t>(link.daemon().pid);
    const proto::Fd process = proto::os::watch_process(pid);
    const std::uint32_t running = link.await<proto::Stopping>().other_clients;
    if (running > 0 && !force) {
        const bool is_own_version = link.daemon().version == proto::protocol_version;
        print("The daemon (pid ", pid, ") will exit once ", running, " running command",
              running == 1 ? " has" : "s have", " finished. `",
              is_own_version ? "broker stop --force" : proto::cat("kill -KILL ", pid),
              "` cuts that short.\n");
        return false;
    }
    await_exit(process, pid);
    return true;
}

using Phases = std::map<std::string, proto::ConnectionPhase>;

/// Of each route that has a connection or is making one, `ready` or `connecting`.
Phases route_phases() {
    using Phase = proto::ConnectionPhase;
    Phases phases;
    const auto status = ask_running_daemon<proto::Status>(proto::StatusQuery()).value_or(proto::Status());
    for (const auto& one : status.connections) {
        const bool is_pending = one.is(Phase::connecting) || one.is(Phase::logging_in);
        phases.emplace(proto::route_text(one.address, one.via),
                       is_pending ? Phase::connecting : Phase::ready);
    }
    return phases;
}

/// A key may have left the agent, or a password have changed, since the first login.
void report_reconnections(const proto::Strings& routes) {
    const auto deadline = std::chrono::steady_clock::now() + reconnection_timeout;
    Phases phases = route_phases();
    const auto is_pending = [&](const std::string& route) {
        return phases.contains(route) && phases.at(route) == proto::ConnectionPhase::connecting;
    };
    while (std::ranges::any_of(routes, is_pending) && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        phases = route_phases();
    }
    for (const std::string& route : routes) {
        if (!phases.contains(route)) {
            print("It could not log in again to ", proto::printable(route), "; `broker logs` says why.\n");
        }
    }
    if (const auto pending = std::ranges::count_if(routes, is_pending); pending > 0) {
        print("It is still logging in to ", proto::count_of(static_cast<std::size_t>(pending), "host"),
              ".\n");
    }
}

void report(const proto::Restarted& done) {
    print("Restarted: brokerd ", proto::printable(done.release), ", pid ", done.pid, ", has taken over ",
          proto::count_of(done.logins, "login"), ".\n");
    for (const std::string& route : done.lost) {
        print("Log in again to ", proto::printable(route), ".\n");
    }
    if (done.release == BROKER_RELEASE) {
        report_reconnections(done.connected);
    }
    if (done.other_clients > 0) {
        print("The old daemon will exit after its ", proto::count_of(done.other_clients, "running command"),
              ".\n");
    }
    if (const auto mismatch = mismatch_with({.exe = done.exe})) {
        print("Still, ", proto::printable(mismatch->what), "; ", mismatch->advice, ".\n");
    }
}

} // namespace

int stop_main(const proto::Strings& arguments) {
    bool force = false;
    if (const auto status = parse_flags(
            "stop", "Stops the daemon, which forgets its secrets at once.",
            {{"-f,--force", &force, "cut running commands instead of letting them finish"}}, arguments)) {
        return *status;
    }
    const std::string request = proto::to_frame(proto::Stop{force});
    bool found = false;
    for (const std::string& socket : finishing_sockets()) {
        if (auto link = call_any_version(socket, request); link && force) {
            found = await_stop(*link, force);
        } else if (link) {
            link->await_frame();
        }
    }
    auto link = call_any_version(proto::socket_path(), request);
    if (!link || await_stop(*link, force)) {
        print(link || found ? "Stopped.\n" : "No daemon is running.\n", finishing_note());
    }
    return 0;
}

int restart_main(const proto::Strings& arguments) {
    bool force = false;
    if (const auto status = parse_flags(
            "restart",
            "Hands the logins to a new daemon, started from the running one's path. Running commands finish.",
            {{"-f,--force", &force, "go ahead although a person would have to log in again somewhere"}},
            arguments)) {
        return *status;
    }
    if (auto link = call_any_version(proto::socket_path(), proto::to_frame(proto::Restart{force}))) {
        report(link->await<proto::Restarted>());
    } else {
        print("No daemon is running. The next call starts the installed one.\n");
    }
    return 0;
}

int reload_main(const proto::Strings& arguments) {
    if (const auto status = parse_flags(
            "reload",
            "Applies broker.toml without dropping connections. If it is bad, the old settings stay.", {},
            arguments)) {
        return *status;
    }
    if (const auto done = ask_running_daemon<proto::Reloaded>(proto::Reload())) {
        print("Reloaded ", proto::printable(done->path), ".\n");
    } else {
        if (const Captured check = capture({beside_us("brokerd"), "--check"}, STDERR_FILENO);
            check.status != 0) {
            proto::fail(proto::trim(check.output));
        }
        print("No daemon is running. The next one will read ", proto::printable(proto::settings_path()),
              ".\n");
    }
    return 0;
}

} // namespace client
