#pragma once

#include "broker/async/job.hpp"
#include "broker/async/stream.hpp"
#include "broker/libssh2/transport.hpp"
#include "broker/ssh/compression_policy.hpp"
#include "broker/ssh/liveness.hpp"
#include "broker/ssh/multiplexer.hpp"
#include "broker/ssh/rekey_policy.hpp"

namespace broker {

/// Fails, naming `what`, if a caller's text would end the connection for everyone on it: sshd hangs up on a
/// NUL in a string, and on an oversized message.
void check_sendable(std::string_view what, std::string_view text);

/// One SSH connection over any byte stream: TCP, a ProxyCommand, or a tunnel through a jump host.
/// It lives on one executor. Until authentication succeeds messages wait for next_message(), and after that
/// they go to channels().
class Connection : public std::enable_shared_from_this<Connection>, private Wire {
public:
    /// A socket, or a pair of pipes.
    struct Ends {
        proto::Fd input;
        proto::Fd output;
    };

    /// Starts the handshake.
    static std::shared_ptr<Connection> start(const Executor& executor, Ends ends,
                                             const proto::Algorithms& offer);

    Connection(const Executor& executor, Ends ends, const proto::Algorithms& offer);
    ~Connection() override;

    /// False if the deadline came first. Fails if the connection did.
    Task<bool> await_handshake(Time deadline);
    [[nodiscard]] const Negotiated& negotiated() const { return negotiated_; }
    [[nodiscard]] const Transport& transport() const { return transport_; }
    [[nodiscard]] bool is_openssh() const { return proto::contains(negotiated_.server_version, "OpenSSH"); }

    /// The next authentication message. Fails if the connection is lost or stays silent.
    Task<std::string> next_message(Duration timeout);
    void send(std::string_view head, std::string_view body) override;

    Multiplexer& channels() { return channels_; }

    /// Applies one caller's keepalive policy now, and says when to do so again. Nothing if that caller should
    /// give up; the connection stays, as others may be more patient.
    std::optional<Time> keep_alive(const proto::Keepalive& policy);
    /// The same, for a caller with a channel, which is aborted on giving up.
    Time keep_alive(const proto::Keepalive& policy, Channel& channel);
    /// The reason to give for that.
    [[nodiscard]] std::string timeout_text() const;

    /// Adds a caller's limit to those in force.
    void limit_key_use(const proto::RekeyLimit& limit) { rekey_policy_.tighten(limit); }
    /// Renews the keys if their time is up, or closes the connection if the server will not. Says when to
    /// call again. The limits on data need no such call.
    Time maintain_keys();

    /// Lets it turn compression on and off, by new keys, as CompressionPolicy says. Only with OpenSSH, which
    /// is known to follow.
    void allow_compression(bool allowed) { may_compress_ = allowed && is_openssh(); }

    /// Lets keepalives be sent among bulk data; see UploadProbes.
    void set_upload_probes(bool allowed) { probes_uploads_ = allowed; }

    /// Asks for a sign of life.
    void probe();

    /// Does that, and waits for any. False if none came, or the connection is lost.
    Task<bool> prove_alive(Duration timeout);

    /// Waits until the server speaks, the connection closes, or the deadline comes.
    Task<> await_change(Time deadline);
    /// Ends those waits now.
    void wake_waiters() { changed_.notify(); }

    /// Notes that the server failed to answer in time. Its next byte clears that.
    void mark_silent() { silent_ = true; }
    [[nodiscard]] bool silent() const { return silent_; }
    [[nodiscard]] Time last_heard() const { return liveness_.last_heard(); }

    /// The one teardown path: it wakes every waiter, and is safe to run twice.
    void close(const std::string& reason);
    [[nodiscard]] bool closed() const { return loss_.has_value(); }
    [[nodiscard]] std::string why_closed() const { return loss_ ? loss_->what() : ""; }

    /// Called when it closes or stops being silent. It must only wake someone.
    void on_change(std::function<void()> callback) { callback_ = std::move(callback); }

    /// Holds an object, such as the ProxyCommand's process, until the connection closes.
    void keep(std::shared_ptr<void> object) { kept_ = std::move(object); }

    [[nodiscard]] std::uint64_t bytes_sent() const { return bytes_sent_; }
    [[nodiscard]] std::uint64_t bytes_received() const { return bytes_received_; }

private:
    [[nodiscard]] bool congested() const override;
    std::size_t read_input(char* buffer, std::size_t size);
    void pump();
    void advance();
    void rekey_if_due();
    void note_data(Transport::Direction direction, std::size_t size);
    void lose_later(const proto::Failure& failure);
    static Task<> work_aside(std::weak_ptr<Connection> weak, std::function<void()> work);
    void deliver(std::string_view message);
    void lose(const proto::Failure& failure);
    void check() const;

    Executor executor_;
    Stream stream_;
    Job work_aside_;
    Transport transport_;
    Negotiated negotiated_;
    Liveness liveness_{Clock::now()};
    RekeyPolicy rekey_policy_;
    Time rekey_deadline_ = never;
    /// One for each Transport::Direction.
    struct Flow {
        CompressionPolicy policy;
        std::uint64_t message_bytes = 0;
        bool is_asked_compressed = false;
    };
    std::array<Flow, 2> flows_;
    bool may_compress_ = false;
    bool compression_is_due_ = false; ///< to change, with the next keys
    UploadProbes upload_probes_;
    bool probes_uploads_ = false;
    std::list<std::string> inbox_;
    std::list<std::string> held_back_; ///< during a rekey
    std::size_t held_back_bytes_ = 0;
    std::size_t unconsumed_ = 0; ///< read by the transport in this pump
    std::optional<proto::Failure> loss_;
    bool broken_ = false;
    bool authenticated_ = false;
    bool silent_ = false;
    std::uint64_t bytes_sent_ = 0;
    std::uint64_t bytes_received_ = 0;
    Condition changed_;
    std::function<void()> callback_;
    std::shared_ptr<void> kept_;
    Multiplexer channels_{*this};
};

} // namespace broker
