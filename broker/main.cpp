#include "broker/daemon/daemon.hpp"
#include "broker/daemon/succession.hpp"
#include "broker/log/log.hpp"
#include "broker/pool/descriptors.hpp"
#include "proto/base/locations.hpp"
#include "proto/base/os.hpp"

#include <csignal>
#include <fcntl.h>
#include <iostream>
#include <sys/resource.h>

namespace {

constexpr std::string_view usage = R"(usage: brokerd [--detach | --check | --version]

Holds SSH connections for `broker`, which starts it when needed. It listens at BROKER_SOCKET
and reads BROKER_CONFIG.

  --detach   close stdin, stdout and stderr once listening
  --check    only check the settings
  --version  print the release, and the libssh2 build
)";

/// Keeps secrets out of core files and away from debuggers, and makes errors of what would be signals.
void harden() {
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    proto::os::forbid_inspection();
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGIO, SIG_IGN));
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

/// Whoever started us reads our stderr until it closes, and then connects.
void let_go_of_starter() {
    const proto::Fd null(::open("/dev/null", O_RDWR));
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        ::dup2(null.get(), fd);
    }
}

enum class Start : std::uint8_t { attached, detached, as_successor };

[[noreturn]] void serve(Start start) {
    harden();
    // Buffers are freed whenever they drain, which must not cost a system call each time.
    proto::os::keep_freed_memory(4 << 20, 8 << 20);
    broker::start_crypto();
    broker::start_libssh2();
    const std::string socket = proto::socket_path();
    auto settings = broker::Settings::load(proto::settings_path());
    broker::audit::set_limit(settings.audit_bytes());
    broker::raise_descriptor_limit();
    std::optional<broker::Daemon> daemon;
    if (start == Start::as_successor) {
        broker::Predecessor predecessor;
        broker::log::open(proto::log_path(socket));
        daemon.emplace(std::move(settings), broker::Listener(socket, predecessor.take_listener()),
                       predecessor.receive_routes());
        predecessor.await_leave();
    } else {
        daemon.emplace(std::move(settings), broker::Listener(socket), std::vector<broker::SavedRoute>());
        broker::log::open(proto::log_path(socket));
    }
    broker::log::info("brokerd ", BROKER_RELEASE, " listens at ", socket, " as pid ", ::getpid());
    if (start != Start::attached) {
        let_go_of_starter();
    }
    daemon->run();
    // Without unwinding: a thread that waits for a name lookup may still report to an executor.
    std::exit(0);
}

} // namespace

int main(int argc, char** argv) {
    const std::string_view flag = argc == 2 ? argv[1] : "";
    try {
        if (argc == 1 || flag == "--detach") {
            serve(argc == 1 ? Start::attached : Start::detached);
        } else if (flag == "--succeed") {
            serve(Start::as_successor);
        } else if (flag == "--check") {
            static_cast<void>(broker::Settings::load(proto::settings_path()));
        } else if (flag == "--version") {
            std::cout << "brokerd " BROKER_RELEASE ", libssh2 " BROKER_LIBSSH2_BUILD "\n";
        } else {
            (flag == "--help" ? std::cout : std::cerr) << usage;
            return flag == "--help" ? 0 : 2;
        }
        return 0;
    } catch (const std::exception& failure) {
        std::cerr << (flag.empty() ? "brokerd: " : "") << proto::printable(failure.what()) << '\n';
        return 1;
    }
}
