#pragma once

#include "broker/delegation/transport/helper_messages.hpp"
#include "broker/delegation/transport/remote_shell.hpp"

namespace broker {

/// One end of a copy, as a stream of messages each way. It never waits.
class CopyEnd {
public:
    virtual ~CopyEnd() = default;

    void send(HelperMessage::Kind kind, std::string_view payload = "") {
        write(HelperMessage::header(kind, payload.size()));
        write(payload);
    }

    /// Valid until the next call. Fails if it is malformed.
    std::optional<HelperMessage> receive() {
        consume(std::exchange(last_size_, 0));
        const auto message = HelperMessage::peek(input());
        last_size_ = message ? message->size() : 0;
        return message;
    }

    /// Nothing more will come.
    [[nodiscard]] virtual bool ended() const = 0;

    proto::Strings names; ///< by which the controller knows its host

private:
    virtual void write(std::string_view bytes) = 0;
    [[nodiscard]] virtual std::string_view input() const = 0;
    virtual void consume(std::size_t size) = 0;

    std::size_t last_size_ = 0;
};

/// By way of the SourceHelper.
class SourceEnd : public CopyEnd {
public:
    SourceEnd(const Executor& executor, proto::Fd socket)
        : stream(executor, std::move(socket), 2 * HelperMessage::max_payload_bytes) {}

    [[nodiscard]] bool ended() const override { return stream.ended(); }

    Stream stream;

private:
    void write(std::string_view bytes) override { stream.write(bytes); }
    [[nodiscard]] std::string_view input() const override { return stream.input(); }
    void consume(std::size_t size) override { stream.consume(size); }
};

/// A session that runs copy_helper/target_end.py.
class TargetEnd : public CopyEnd {
public:
    explicit TargetEnd(RemoteShell helper) : shell(std::move(helper)) {}

    [[nodiscard]] bool ended() const override { return shell.channel().eof() || shell.channel().gone(); }

    RemoteShell shell;

private:
    void write(std::string_view bytes) override {
        shell.send(bytes);
        shell.flush();
    }
    [[nodiscard]] std::string_view input() const override { return shell.channel().output().view(); }
    void consume(std::size_t size) override { shell.channel().drop_output(size); }
};

} // namespace broker
