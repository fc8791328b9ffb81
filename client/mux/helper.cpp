#include "client/mux/helper.hpp"

#include "client/mux/protocol.hpp"
#include "client/mux/session.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

namespace client {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto daemon_check_interval = 2s;
/// OpenSSH refuses a hello of more than 256 KiB.
constexpr std::size_t max_shown_claim_bytes = 200 << 10;

/// By its socket's name. A connection would take a descriptor from the daemon for each host of a fleet.
bool daemon_is_there() {
    return ::access(proto::socket_path().c_str(), F_OK) == 0;
}

/// Answers at one ControlPath until nobody has used it for ControlPersist, or the daemon has left.
class Helper {
public:
    explicit Helper(std::string path)
        : path_(std::move(path)), listener_(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)) {
        point_at_null(STDIN_FILENO);
        ::stat(path_.c_str(), &file_);
    }
    Helper(const Helper&) = delete;
    Helper& operator=(const Helper&) = delete;

    ~Helper() {
        if (struct stat now{}; ::stat(path_.c_str(), &now) == 0 && now.st_ino == file_.st_ino) {
            ::unlink(path_.c_str());
        }
    }

    void run() {
        const SignalReader signals{SIGTERM, SIGINT, SIGHUP};
        while (!released_ && daemon_is_there()) {
            std::vector<pollfd> wanted{{listener_.get(), POLLIN, 0}, {signals.fd(), POLLIN, 0}};
            for (const auto& user : users_) {
                wanted.push_back({user.get(), POLLIN, 0});
            }
            const int ready = proto::os::poll(wanted, timeout_ms());
            if ((ready == 0 && timeout_ms() == 0) || wanted[1].revents != 0) {
                return;
            }
            std::erase_if(users_, [&](const proto::Fd& user) {
                return std::ranges::find(wanted, user.get(), &pollfd::fd)->revents != 0;
            });
            if (wanted[0].revents != 0) {
                admit();
            }
            last_used_ = ready > 0 ? Clock::now() : last_used_;
        }
    }

private:
    [[nodiscard]] int timeout_ms() const {
        std::chrono::milliseconds left = daemon_check_interval;
        if (users_.empty() && claim_.persist) {
            left = std::chrono::ceil<std::chrono::milliseconds>(last_used_ + *claim_.persist - Clock::now());
        }
        return static_cast<int>(
            std::clamp<std::chrono::milliseconds>(left, 0ms, daemon_check_interval).count());
    }

    void admit() {
        proto::Fd socket = proto::os::accept(listener_.get());
        try {
            proto::own_peer(socket.get());
            mux::set_timeout(socket.get(), 2s);
            const std::string own = claim_in_force() ? proto::encode(claim_) : "";
            mux::send_hello(socket.get(), own.size() <= max_shown_claim_bytes ? own : "");
            if (const auto claim = mux::read_hello(mux::receive(socket.get()).value_or("")); !claim) {
                fork_session(socket);
            } else {
                take_claim(proto::decode<mux::Claim>(*claim));
                users_.push_back(std::move(socket));
            }
        } catch (const proto::Failure&) {
            socket.close(); // one confused caller is no reason to stop
        }
    }

    /// Ansible's ControlPath leaves the jump host out, so two hosts can share one.
    void take_claim(mux::Claim claim) {
        contested_ = contested_ || (claimed_ && claim.target.route_key() != claim_.target.route_key());
        released_ = claim.is_release && !contested_;
        claimed_ = true;
        if (!claim_.is_explicit || claim.is_release) {
            claim_ = std::move(claim);
        }
    }

    [[nodiscard]] std::optional<mux::Claim> claim_in_force() const {
        return claimed_ && !contested_ ? std::optional(claim_) : std::nullopt;
    }

    /// The child holds a pipe open, which keeps us here as a claim does.
    void fork_session(const proto::Fd& socket) {
        auto pipe = proto::os::make_pipe();
        fork_to([&] {
            static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
            listener_.close();
            users_.clear();
            mux::set_timeout(socket.get(), 60s);
            serve_mux_client(socket.get(), path_, claim_in_force());
            return 0;
        });
        users_.push_back(std::move(pipe.first));
    }

    std::string path_;
    proto::Fd listener_;
    struct stat file_{};
    std::vector<proto::Fd> users_;
    mux::Claim claim_{.persist = 10s}; // until the first one comes
    bool claimed_ = false;
    bool contested_ = false;
    bool released_ = false;
    Clock::time_point last_used_ = Clock::now();
};

} // namespace

int control_path_main(const proto::Strings& arguments) {
    if (arguments.size() != 1) {
        proto::fail("control-path is started by broker-ssh");
    }
    static_cast<void>(std::signal(SIGCHLD, SIG_IGN));
    Helper(arguments[0]).run();
    return 0;
}

} // namespace client
