#pragma once

#include "broker/caller/caller.hpp"
#include "broker/delegation/delegator.hpp"

namespace broker {

/// Greets each client, reads its one request, and has it served on the right lane. This is the request
/// boundary: whatever fails behind it becomes that client's last word. It lives on the first lane.
class FrontDesk {
public:
    /// `stop` is called for `broker stop`, with whether it was forced.
    FrontDesk(Lane lane, Pool& pool, std::function<void(bool)> stop);

    void admit(proto::Fd socket);

    /// Clients that want something, which ControlPath helpers do not.
    [[nodiscard]] std::size_t clients() const { return visits_.size() - helpers_; }

    /// Reads broker.toml again. Fails, and keeps the settings in force, if it is bad.
    void reload();

private:
    struct Visit;
    using Service = std::function<Task<std::string>(std::shared_ptr<Caller>)>;

    Task<> receive(proto::Fd socket);
    Task<> dispatch(Visit& visit);
    Task<> attend(Visit& visit, Lane lane, const Service& service);
    Task<> attend_there(Visit& visit, Lane lane, const Service& service);
    template <class Request, class Serve>
    Task<> attend_route(Visit& visit, const Request& request, Serve serve);

    Task<std::string> serve_here(const Visit& visit, std::shared_ptr<Caller> caller);
    Task<proto::Status> status(proto::StatusQuery query);
    Task<proto::Done> logout(proto::Logout request);
    Task<proto::Answer> relay_prompt(proto::RelayPrompt request);
    void end_clients_of(const std::string& control_path);

    Lane lane_;
    Pool& pool_;
    std::function<void(bool)> stop_;
    Journal journal_;
    Delegator delegator_{pool_, journal_};
    const Time started_ = Clock::now();
    std::size_t helpers_ = 0;
    std::list<Visit*> with_control_path_;
    JobSet visits_;
};

} // namespace broker
