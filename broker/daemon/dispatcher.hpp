#pragma once

#include "broker/caller/caller.hpp"
#include "broker/daemon/own_program.hpp"
#include "broker/delegation/delegator.hpp"

namespace broker {

/// Greets each client, reads its one request, and has it served on the right executor. This is the request
/// boundary: whatever fails behind it becomes that client's final frame. It lives on the first executor.
class Dispatcher {
public:
    /// The requests about the daemon's own life. Each is told whether it was forced.
    struct Orders {
        std::function<void(bool)> stop;
        std::function<Task<proto::Restarted>(bool)> restart;
    };

    Dispatcher(Executor executor, Pool& pool, const OwnProgram& program, Orders orders);

    /// `status`, `logout` and `stop` must get through when the daemon can serve no further caller.
    enum class Room : std::uint8_t { for_anyone, for_control_only };
    void admit(proto::Fd socket, Room room);

    [[nodiscard]] std::size_t clients() const { return requests_.size(); }

    /// Notified whenever a client has left.
    Condition& changed() { return requests_.changed(); }

    /// Reads broker.toml again. Fails, and keeps the settings in force, if it is bad.
    void reload();

private:
    struct Request;
    using Service = std::function<Task<std::string>(std::shared_ptr<Caller>)>;

    Task<> receive(proto::Fd socket, Room room);
    Task<> dispatch(Request& request);
    Task<> dispatch_run(Request& request);
    Task<> serve_on(Request& request, Executor executor, const Service& service);
    Task<> serve_caller(Request& request, Executor executor, const Service& service);
    template <class Message, class Serve>
    Task<> serve_on_route(Request& request, const Message& message, Serve serve);

    Task<std::string> serve_here(const Request& request, std::shared_ptr<Caller> caller);
    Task<std::string> restart(proto::Restart message);
    Task<proto::Status> status(proto::StatusQuery query);
    Task<proto::LoggedOut> logout(proto::Logout message);
    Task<proto::Answer> relay_prompt(proto::RelayPrompt message);
    /// False if there is none.
    bool end_clients_of(const std::string& control_path);

    Executor executor_;
    Pool& pool_;
    const OwnProgram& program_;
    Orders orders_;
    EventLog events_;
    Delegator delegator_{pool_, events_};
    const Time started_ = Clock::now();
    std::list<Request*> with_control_path_;
    JobSet requests_;
};

} // namespace broker
