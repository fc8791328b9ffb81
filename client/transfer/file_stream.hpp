#pragma once

#include "client/transfer/meter.hpp"
#include "client/transfer/store.hpp"

#include <deque>

namespace client::transfer {

constexpr std::size_t read_window_bytes = 16 << 20;

struct OpenFile {
    Store& store;
    Store::Handle handle;
};

/// Moves one file's bytes with many requests in flight. It writes strictly in order, so that an interrupted
/// copy can be resumed. It must outlive its futures.
class FileStream {
public:
    /// Starts at `progress.position`, which it advances. `progress.size` is only a hint.
    FileStream(OpenFile source, OpenFile target, Meter::File& progress)
        : source_(std::move(source)), target_(std::move(target)), progress_(progress),
          expected_(progress.size), asked_(progress.position), sent_(progress.position),
          stripes_(target_.store.stripes_for(expected_ - std::min(expected_, sent_))) {}

    /// Ready once the last write is sent, so that the close can follow it at once. Gives the offset reached.
    Future<std::uint64_t> send();

    /// Whether a request that follows send() surely takes effect after the writes.
    [[nodiscard]] bool keeps_order() const { return target_.store.keeps_order() && stripes_ == nullptr; }

    /// Ready once every write is answered. Says whether all went well.
    Future<bool> finish();

    [[nodiscard]] const Refusal& read_refusal() const { return read_refusal_; }
    [[nodiscard]] const Refusal& write_refusal() const { return write_refusal_; }

private:
    struct Read {
        std::size_t size;
        Future<Result<std::string>> bytes;
    };
    struct Write {
        std::uint64_t end;
        Future<Refusal> refusal;
    };

    void read_ahead();
    void pass_on(std::string bytes, std::size_t wanted);
    Future<bool> settle(std::size_t allowed_bytes);

    OpenFile source_;
    OpenFile target_;
    Meter::File& progress_;
    std::uint64_t expected_;
    std::uint64_t asked_;
    std::uint64_t sent_;
    Stripes* stripes_;
    std::size_t largest_read_bytes_ = read_window_bytes;
    std::deque<Read> reads_;
    std::deque<Write> writes_;
    Refusal read_refusal_;
    Refusal write_refusal_;
};

} // namespace client::transfer
