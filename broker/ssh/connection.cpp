#include "broker/ssh/connection.hpp"

#include "broker/async/blocking.hpp"

namespace broker {
namespace {

using proto::Cause;

constexpr std::size_t congested_bytes = 128 << 10;
constexpr std::size_t max_backlog_bytes = 128 << 20;
constexpr std::size_t large_message_bytes = 4 << 10;
constexpr std::size_t max_inbox_messages = 64;
/// Room for the request around it, and for what delegation puts in front of a command.
constexpr std::size_t max_text_bytes = Transport::max_message_bytes - 4096;
/// Long, as a slow link may first have to deliver whole windows. Keepalives notice a dead server sooner.
constexpr Duration rekey_timeout = 30min;
constexpr Duration unusual_delay = 10s;
constexpr std::uint32_t by_application = 11;

} // namespace

void check_sendable(std::string_view what, std::string_view text) {
    if (text.size() > max_text_bytes) {
        proto::fail(what, " has ", text.size(), " bytes; the limit is ", max_text_bytes);
    }
    if (proto::has(text, '\0')) {
        proto::fail(what, " has a NUL byte");
    }
}

std::shared_ptr<Connection> Connection::start(const Executor& executor, Ends ends,
                                              const proto::Algorithms& offer) {
    auto connection = std::make_shared<Connection>(executor, std::move(ends), offer);
    connection->stream_.on_change([weak = std::weak_ptr(connection)] {
        if (const auto self = weak.lock()) {
            self->pump();
        }
    });
    connection->pump();
    return connection;
}

Connection::Connection(const Executor& executor, Ends ends, const proto::Algorithms& offer)
    : executor_(executor), stream_(executor, std::move(ends.input), std::move(ends.output)),
      transport_({[this](char* buffer, std::size_t size) { return read_input(buffer, size); },
                  [this](std::string_view bytes) {
                      bytes_sent_ += bytes.size();
                      stream_.write(bytes);
                  },
                  [this](std::function<void()> work) {
                      work_aside_ = Job(executor_, work_aside(weak_from_this(), std::move(work)));
                  }},
                 offer) {}

Connection::~Connection() {
    close("the connection was closed");
}

Task<> Connection::work_aside(std::weak_ptr<Connection> weak, std::function<void()> work) {
    const std::function<bool()> blocking = [work] {
        work();
        return true;
    };
    co_await run_blocking(blocking);
    if (const auto self = weak.lock()) {
        self->pump();
    }
}

std::size_t Connection::read_input(char* buffer, std::size_t size) {
    const std::size_t count = closed() ? 0 : stream_.input().copy(buffer, size, unconsumed_);
    unconsumed_ += count;
    return count;
}

void Connection::pump() {
    if (!stream_.input().empty()) {
        liveness_.heard(Clock::now());
        changed_.notify();
        if (std::exchange(silent_, false) && callback_) {
            callback_();
        }
    }
    try {
        advance();
    } catch (const proto::Failure& failure) {
        const bool garbled = failure.cause() == Cause::malformed;
        lose(garbled ? proto::Failure(Cause::unreachable,
                                      proto::cat("the server broke the protocol: ", failure.what()))
                     : failure);
    }
    bytes_received_ += unconsumed_;
    stream_.consume(std::exchange(unconsumed_, 0));
}

void Connection::advance() {
    if (broken_) {
        return;
    }
    if (negotiated_.host_key.empty()) {
        negotiated_ = transport_.handshake().value_or(Negotiated());
        rekey_policy_.set_ciphers(negotiated_.ciphers);
    }
    if (!negotiated_.host_key.empty()) {
        transport_.receive([this](std::string_view message) { deliver(message); });
    }
    while (!held_back_.empty() && transport_.send(held_back_.front(), {})) {
        held_back_bytes_ -= held_back_.front().size();
        proto::wipe(held_back_.front());
        held_back_.pop_front();
    }
    if (stream_.ended()) {
        proto::fail(Cause::unreachable, stream_.error() != 0 ? proto::error_text(stream_.error())
                                                             : "Connection closed by remote host");
    }
    if (stream_.backlog() + held_back_bytes_ > max_backlog_bytes) {
        proto::fail(Cause::unreachable, "the server keeps asking but does not read the answers");
    }
    rekey_if_due();
    if (!congested()) {
        channels_.resume();
    }
}

/// sshd takes no rekey before authentication.
void Connection::rekey_if_due() {
    if (!authenticated_ || broken_ || transport_.is_rekeying()) {
        return;
    }
    rekey_deadline_ = never;
    if (const Time now = Clock::now();
        rekey_policy_.is_due(transport_.key_usage(), now) || compression_is_due_) {
        if (std::exchange(compression_is_due_, false)) {
            transport_.offer_compression(flows_[0].is_asked_compressed, flows_[1].is_asked_compressed);
        }
        rekey_deadline_ = now + rekey_timeout;
        transport_.start_rekey();
    }
}

void Connection::note_data(Transport::Direction direction, std::size_t size) {
    Flow& flow = flows_.at(static_cast<std::size_t>(direction));
    flow.message_bytes += size;
    if (size < large_message_bytes || (!may_compress_ && !flow.is_asked_compressed) ||
        transport_.is_rekeying()) {
        return;
    }
    const bool is_compressed = transport_.compresses(direction);
    // The link's speed shows in what has left, and the gain in what has been written.
    const std::uint64_t left =
        bytes_sent_ - (is_compressed ? 0 : std::min<std::uint64_t>(bytes_sent_, stream_.undelivered()));
    const bool is_out = direction == Transport::Direction::out;
    flow.policy.observe(flow.message_bytes, is_out ? left : bytes_received_ + unconsumed_, is_compressed,
                        Clock::now());
    const bool wanted = may_compress_ && flow.policy.wants_compression();
    compression_is_due_ = std::exchange(flow.is_asked_compressed, wanted) != wanted || compression_is_due_;
}

Time Connection::maintain_keys() {
    try {
        rekey_if_due();
    } catch (const proto::Failure& failure) {
        lose(failure);
    }
    if (Clock::now() >= rekey_deadline_) {
        close("the server does not answer a request for new keys");
    }
    // Nothing announces the end of a rekey.
    return transport_.is_rekeying() ? Clock::now() + 1s : rekey_policy_.due_by();
}

void Connection::deliver(std::string_view message) {
    if (broken_) {
        proto::fail(Cause::unreachable, "the transport failed");
    }
    proto::Reader in(message);
    const Message number = number_of(in);
    if (authenticated_) {
        note_data(Transport::Direction::in, message.size());
        channels_.receive(message);
    } else if (number >= Message::userauth_request && number < Message::global_request) {
        if (inbox_.size() >= max_inbox_messages) {
            proto::fail(Cause::malformed, "a flood of authentication messages");
        }
        authenticated_ = number == Message::userauth_success;
        inbox_.emplace_back(message);
    }
}

void Connection::send(std::string_view head, std::string_view body) {
    try {
        if (!broken_ && (!held_back_.empty() || !transport_.send(head, body))) {
            held_back_bytes_ += held_back_.emplace_back(proto::cat(head, body)).size();
        }
        note_data(Transport::Direction::out, body.size());
        rekey_if_due();
    } catch (const proto::Failure& failure) {
        lose_later(failure);
    }
    const bool is_data = static_cast<Message>(head.front()) == Message::channel_data;
    if (is_data && probes_uploads_ && upload_probes_.after(body.size(), Clock::now())) {
        channels_.probe(false);
    }
}

/// The sender may be a channel in the middle of a change, so the teardown waits for the next turn.
void Connection::lose_later(const proto::Failure& failure) {
    broken_ = true;
    post(executor_, [weak = weak_from_this(), failure] {
        if (const auto self = weak.lock()) {
            self->lose(failure);
        }
    });
}

bool Connection::congested() const {
    return !held_back_.empty() || stream_.backlog() >= congested_bytes;
}

Task<bool> Connection::await_handshake(Time deadline) {
    while (negotiated_.host_key.empty()) {
        check();
        if (Clock::now() >= deadline) {
            co_return false;
        }
        co_await changed_.wait(deadline);
    }
    co_return true;
}

Task<std::string> Connection::next_message(Duration timeout) {
    for (const Time deadline = Clock::now() + timeout; inbox_.empty();) {
        check();
        if (Clock::now() >= deadline) {
            proto::fail(Cause::unreachable, "Connection timed out during authentication");
        }
        co_await changed_.wait(deadline);
    }
    std::string message = std::move(inbox_.front());
    inbox_.pop_front();
    co_return message;
}

void Connection::probe() {
    liveness_.probed(Clock::now());
    channels_.probe(true);
}

std::optional<Time> Connection::keep_alive(const proto::Keepalive& policy) {
    const Time now = Clock::now();
    auto advice = liveness_.advise(policy, now);
    if (advice.action != Liveness::Action::wait) {
        liveness_.sending(bytes_sent_, stream_.undelivered(), now);
        advice = liveness_.advise(policy, now);
    }
    if (advice.action == Liveness::Action::start_over) {
        liveness_.start_over();
    }
    if (advice.action == Liveness::Action::probe || advice.action == Liveness::Action::start_over) {
        // So that no new caller waits for it.
        silent_ = silent_ || liveness_.has_probe_older_than(unusual_delay, now);
        probe();
    }
    return advice.action == Liveness::Action::give_up ? std::nullopt : std::optional(advice.next);
}

Time Connection::keep_alive(const proto::Keepalive& policy, Channel& channel) {
    const auto next = keep_alive(policy);
    if (!next) {
        channel.abort(timeout_text());
    }
    return next.value_or(never);
}

std::string Connection::timeout_text() const {
    return "Timeout, server not responding for " + proto::format_duration(age_of(last_heard()));
}

Task<bool> Connection::prove_alive(Duration timeout) {
    const Time asked = Clock::now();
    probe();
    while (!closed() && last_heard() < asked) {
        if (!co_await changed_.wait(asked + timeout)) {
            mark_silent();
            co_return false;
        }
    }
    co_return !closed();
}

Task<> Connection::await_change(Time deadline) {
    if (!closed()) {
        co_await changed_.wait(deadline);
    }
}

void Connection::close(const std::string& reason) {
    if (!closed() && !negotiated_.host_key.empty()) {
        send(begin(Message::disconnect).u32(by_application).string("disconnected by user").string("").bytes(),
             {});
        stream_.flush();
    }
    lose(proto::Failure(Cause::unreachable, reason));
}

void Connection::lose(const proto::Failure& failure) {
    if (closed()) {
        return;
    }
    loss_ = failure;
    broken_ = true;
    stream_.close();
    kept_.reset();
    channels_.abort(failure.what());
    changed_.notify();
    if (callback_) {
        callback_();
    }
}

void Connection::check() const {
    if (loss_) {
        throw proto::Failure(*loss_);
    }
}

} // namespace broker
