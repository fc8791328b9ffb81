#pragma once

#include "broker/delegation/petition.hpp"
#include "broker/pool/opening.hpp"

namespace broker {

/// The stand-ins on one source host, and the shell there that reports their calls (scripts/depot.sh).
/// The commands that run on the source share one. It lives on the source's lane.
class Depot : public std::enable_shared_from_this<Depot> {
public:
    using Handler = std::function<void(Petition)>;

    explicit Depot(std::shared_ptr<Route> route) : route_(std::move(route)) {}

    /// Sets it up unless it is running. Gives the reason if the source cannot hold one, and fails only as a
    /// login does.
    Task<std::optional<std::string>> ensure_running(Demand demand);

    /// Passes the calls that carry `token` to `handler`, if there is one, until withdraw(). A moment after
    /// the last withdrawal it cleans up: a play's next command usually comes sooner.
    void enrol(const std::string& token, Handler handler);
    void withdraw(const std::string& token);

    /// Makes room for a command on a source that has too few sessions for both.
    void give_up(const std::string& reason);

    /// `command`, for the source's login shell, with the stand-ins first on its PATH.
    [[nodiscard]] std::string wrap(const std::string& command, const std::string& token) const;

    /// The command that joins a channel to a call's data.
    [[nodiscard]] std::string relay_command(const std::string& id) const;

    /// The three answers to a call: carry it, end it with a status, or leave it to the source's own ssh.
    void go(const std::string& id);
    void finish(const std::string& id, std::uint32_t status, const std::string& errors);
    void pass(const std::string& id, const std::string& hint);

private:
    Task<> start(Demand demand);
    void close_shell();
    Task<> serve(std::shared_ptr<Depot> self);
    bool read_greeting(Channel& channel);
    void read_petitions();
    void say(const std::string& line);
    [[nodiscard]] bool running() const {
        return shell_.channel && !shell_.channel->eof() && !shell_.channel->gone();
    }

    std::shared_ptr<Route> route_;
    Opened shell_;
    std::string folder_;
    std::string nonce_;
    std::string login_shell_;
    proto::ByteQueue unsent_;
    std::map<std::string, Handler> handlers_;
    std::string unfit_because_;
    Time unfit_until_;
    Time last_used_;
    bool starting_ = false;
    bool serving_ = false;
    Signal changed_;
};

} // namespace broker
