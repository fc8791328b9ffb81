#pragma once

#include "broker/async/stream.hpp"
#include "broker/auth/prompter.hpp"
#include "broker/caller/task_records.hpp"
#include "broker/log/event_log.hpp"

namespace broker {

/// A client, from its request to the final frame. It reads all the time, so a control message never waits
/// behind input. It lives on one executor; ask(), notify(), perform() and resolve() may come from any.
class Caller : public Prompter, public std::enable_shared_from_this<Caller> {
public:
    struct Identity {
        std::uint32_t pid = 0;
        std::uint32_t verbosity = 0;
        std::string destination;
        std::string name; ///< of the destination, as typed
        bool brings_password = false;
        audit::Subject subject;
    };

    /// What the client has sent and the session has yet to act on.
    struct Inbox {
        proto::ByteQueue input;
        bool input_ended = false;
        bool output_closed = false;
        std::size_t consumed = 0;
        std::optional<proto::WindowSize> resize;
    };

    Caller(const Executor& executor, proto::Fd socket, Identity identity, EventLog& events);

    /// Called once, when the client goes away or breaks the protocol.
    void on_hang_up(std::function<void()> callback) { hang_up_ = std::move(callback); }

    Task<std::optional<Secret>> ask(proto::Prompt prompt) override;
    void notify(proto::Notice notice) override;

    Task<proto::LocalResult> perform(proto::LocalOperation operation) override;

    [[nodiscard]] const audit::Subject& subject() const { return identity_.subject; }
    [[nodiscard]] const audit::Origin& origin() const override { return subject().origin; }
    [[nodiscard]] bool brings_password() const override { return identity_.brings_password; }

    /// How the client would reach another host.
    Task<proto::Resolved> resolve(proto::Address address);

    template <class Message>
    void send(const Message& message) {
        stream_.write(proto::to_frame(message));
    }
    void send(proto::FrameType type, std::string_view payload);
    [[nodiscard]] std::size_t backlog() const { return stream_.backlog(); }

    /// Waits until the notices so far are ahead of any further frame.
    Task<> send_notices();

    /// Sends the last frame, after any notices, and waits until the client has it.
    Task<> finish(std::string frame);
    void close();

    Inbox& inbox() { return inbox_; }
    /// Drops input that has been passed on, and lets the client send more.
    void take_input(std::size_t size);

    /// Notified whenever the inbox or the backlog changes.
    Condition& changed() { return changed_; }

    [[nodiscard]] const Executor& executor() const { return executor_; }
    [[nodiscard]] std::uint32_t pid() const { return identity_.pid; }

private:
    void read_frames();
    void take(const proto::Frame& frame);
    Task<> question(std::string frame);
    Task<std::optional<Secret>> ask_here(proto::Prompt prompt);
    Task<proto::LocalResult> perform_here(proto::LocalOperation operation);
    Task<proto::Resolved> resolve_here(proto::Address address);

    Executor executor_;
    Identity identity_;
    EventLog& events_;
    Stream stream_;
    Inbox inbox_;
    TaskRecords tasks_;
    std::size_t credit_owed_ = 0;
    /// Questions are answered in order, so a count pairs them up even if an asker has given up.
    std::size_t questions_ = 0;
    std::size_t answers_ = 0;
    bool asking_ = false;
    std::optional<Secret> answer_;
    proto::Resolved resolved_;
    proto::LocalResult local_result_;
    Condition changed_;
    std::atomic<std::size_t> notices_under_way_ = 0;
    std::function<void()> hang_up_;
};

} // namespace broker
