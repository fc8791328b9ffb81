#pragma once

#include "client/transfer/console.hpp"
#include "client/transfer/remote_store.hpp"
#include "client/transfer/stripes.hpp"
#include "client/transfer/subsystem.hpp"

#include <list>

namespace client::transfer {

/// Owns the sessions of one call, and drives them while the caller waits for a future.
class Engine {
public:
    Engine(Given given, Console& console);
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    ~Engine();

    /// Fails with Cause::needs_openssh only while nothing has been changed on any host.
    RemoteStore& connect(const proto::Address& address);

    /// A failure ends every session, and so every coroutine, before it is passed on. Nothing is then left
    /// running that could refer to the caller's variables.
    template <class T>
    T await(Future<T> future) {
        try {
            run_until([&] { return future.ready(); });
            return future.take();
        } catch (...) {
            abandon(std::current_exception());
            throw;
        }
    }

    /// Shows the failure that ended the call, and gives the exit status for it. Nothing if it is for OpenSSH
    /// to try.
    std::optional<int> report(const proto::Failure& failure);

private:
    struct Session {
        Session(const proto::Run& request, const Given& given, const Reporter& reporter)
            : subsystem(request, given, reporter) {}

        Subsystem subsystem;
        RemoteStore store{std::bind_front(&Subsystem::send, &subsystem)};
        std::optional<Stripes> stripes;
        bool is_lane = false; ///< one of another session's stripes, whose end fails only its own requests
        bool has_ended = false;
    };

    RemoteStore& open_lane(proto::Run request);
    /// Says whether anything came.
    static bool deliver(Session& session);
    void run_until(const std::function<bool()>& done);
    void wait();
    void abandon(const std::exception_ptr& failure);

    Given given_;
    Console& console_;
    Reporter reporter_;
    std::list<Session> sessions_;
    std::map<std::string, RemoteStore*> by_host_;
    std::list<Future<bool>> greetings_;
};

/// Replaces this process with OpenSSH's sftp or scp, with broker-ssh for its ssh.
[[noreturn]] void exec_stock(const std::string& program, const proto::Strings& arguments);

} // namespace client::transfer
