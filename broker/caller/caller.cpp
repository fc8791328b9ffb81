#include "broker/caller/caller.hpp"

#include "broker/async/job.hpp"
#include "broker/log/log.hpp"

namespace broker {
namespace {

using proto::FrameType;

constexpr std::size_t max_answer_bytes = 8 << 10;
constexpr std::size_t max_notice_backlog_bytes = 4 << 20;
constexpr Duration answer_timeout = 10min;

} // namespace

Caller::Caller(const Executor& executor, proto::Fd socket, Identity identity, EventLog& events)
    : executor_(executor), identity_(std::move(identity)), events_(events),
      stream_(executor, std::move(socket), proto::frame_header_bytes + proto::max_frame_bytes) {
    stream_.on_change([this] { read_frames(); });
}

void Caller::read_frames() {
    try {
        while (const auto frame = proto::peek_frame(stream_.input())) {
            take(*frame);
            frame->type == FrameType::answer ? stream_.consume_secret(frame->size())
                                             : stream_.consume(frame->size());
        }
    } catch (const proto::Failure& failure) {
        log::warning("dropped the client with pid ", pid(), ": ", failure.what());
        stream_.close();
    }
    changed_.notify();
    if (stream_.ended() && hang_up_) {
        std::exchange(hang_up_, nullptr)();
    }
}

void Caller::take(const proto::Frame& frame) {
    switch (frame.type) {
    case FrameType::input:
        if (inbox_.input.size() + credit_owed_ + frame.payload.size() > proto::initial_credit_bytes) {
            proto::fail(proto::Cause::malformed, "input beyond its credit");
        }
        inbox_.input.append(frame.payload);
        break;
    case FrameType::input_end: inbox_.input_ended = true; break;
    case FrameType::output_closed: inbox_.output_closed = true; break;
    case FrameType::consumed: inbox_.consumed += proto::decode<proto::Consumed>(frame.payload).bytes; break;
    case FrameType::resize: inbox_.resize = proto::decode<proto::WindowSize>(frame.payload); break;
    case FrameType::task_note: tasks_.take(proto::decode<proto::TaskNote>(frame.payload), subject()); break;
    case FrameType::answer: {
        // Read in place: decode() would leave a copy of the secret on the heap.
        proto::Reader in(frame.payload);
        const bool given = in.boolean();
        const auto text = in.string();
        answer_ = given && text.size() <= max_answer_bytes ? std::optional(Secret(text)) : std::nullopt;
        ++answers_;
        break;
    }
    case FrameType::local_result:
        local_result_ = proto::decode<proto::LocalResult>(frame.payload);
        ++answers_;
        break;
    case FrameType::resolved:
        resolved_ = proto::decode<proto::Resolved>(frame.payload);
        ++answers_;
        break;
    default: break;
    }
}

void Caller::take_input(std::size_t size) {
    inbox_.input.consume(size);
    credit_owed_ += size;
    if (credit_owed_ >= proto::initial_credit_bytes / 4) {
        send(proto::Credit{static_cast<std::uint32_t>(std::exchange(credit_owed_, 0))});
    }
}

void Caller::send(FrameType type, std::string_view payload) {
    stream_.write(proto::frame_header(type, payload.size()));
    stream_.write(payload);
}

Task<> Caller::send_notices() {
    while (notices_under_way_ > 0) {
        co_await changed_.wait();
    }
}

Task<> Caller::finish(std::string frame) {
    co_await send_notices();
    stream_.write(frame);
    proto::wipe(frame);
    for (stream_.flush(); stream_.backlog() > 0;) {
        co_await changed_.wait();
    }
}

void Caller::close() {
    tasks_ = {};
    stream_.flush();
    stream_.close();
    changed_.notify();
}

void Caller::notify(proto::Notice notice) {
    if (notice.level == proto::Notice::Level::debug && identity_.verbosity == 0) {
        return;
    }
    ++notices_under_way_;
    post(executor_, [self = shared_from_this(), notice = std::move(notice)] {
        --self->notices_under_way_;
        self->changed_.notify();
        if (self->backlog() < max_notice_backlog_bytes) {
            self->send(notice);
        }
    });
}

Task<> Caller::question(std::string frame) {
    while (asking_) {
        co_await changed_.wait();
    }
    asking_ = true;
    const AtExit done([this] {
        asking_ = false;
        changed_.notify();
    });
    stream_.write(frame);
    ++questions_;
    for (const Time deadline = Clock::now() + answer_timeout; answers_ < questions_;) {
        if (stream_.ended() || Clock::now() >= deadline) {
            proto::fail("nobody answered the prompt");
        }
        co_await changed_.wait(deadline);
    }
}

Task<std::optional<Secret>> Caller::ask_here(proto::Prompt prompt) {
    const auto lines = proto::split(prompt.text, "\n");
    const auto listed =
        events_.prompt({identity_.destination, pid(), lines.empty() ? "" : lines.back(), identity_.name});
    co_await question(proto::to_frame(prompt));
    co_return std::exchange(answer_, std::nullopt);
}

Task<std::optional<Secret>> Caller::ask(proto::Prompt prompt) {
    return run_on(executor_, ask_here(std::move(prompt)));
}

Task<proto::LocalResult> Caller::perform_here(proto::LocalOperation operation) {
    const std::string frame = proto::to_frame(operation);
    co_await question(frame);
    co_return std::exchange(local_result_, {"the client did not answer"});
}

Task<proto::LocalResult> Caller::perform(proto::LocalOperation operation) {
    return run_on(executor_, perform_here(std::move(operation)));
}

Task<proto::Resolved> Caller::resolve_here(proto::Address address) {
    const std::string frame = proto::to_frame(proto::Resolve{std::move(address)});
    co_await question(frame);
    co_return std::exchange(resolved_, {});
}

Task<proto::Resolved> Caller::resolve(proto::Address address) {
    return run_on(executor_, resolve_here(std::move(address)));
}

} // namespace broker
