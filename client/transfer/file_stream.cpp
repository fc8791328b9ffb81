#include "client/transfer/file_stream.hpp"

#include "client/transfer/stripes.hpp"

namespace client::transfer {
namespace {

/// Twice the channel window that sshd grants, which is what really limits an upload.
constexpr std::size_t write_window_bytes = 4 << 20;
constexpr std::size_t max_reads = 512;
constexpr std::size_t min_read_bytes = 4 << 10;

} // namespace

/// One read goes past the expected end, so that finding the real one costs no further round trip.
void FileStream::read_ahead() {
    const std::uint64_t largest =
        std::min({source_.store.max_request_bytes(), target_.store.max_request_bytes(), largest_read_bytes_});
    while (reads_.empty() || (!reads_.front().bytes.ready() && asked_ <= expected_ &&
                              asked_ - sent_ < read_window_bytes && reads_.size() < max_reads)) {
        const std::size_t size = std::min(largest, asked_ < expected_ ? expected_ - asked_ : min_read_bytes);
        reads_.push_back({size, source_.store.read(source_.handle, asked_, size)});
        asked_ += size;
    }
}

void FileStream::pass_on(std::string bytes, std::size_t wanted) {
    const std::size_t size = bytes.size();
    writes_.push_back({sent_ + size, stripes_ != nullptr
                                         ? stripes_->write(target_.handle, sent_, std::move(bytes))
                                         : target_.store.write(target_.handle, sent_, std::move(bytes))});
    sent_ += size;
    if (size < wanted) {
        reads_.push_front({wanted - size, source_.store.read(source_.handle, sent_, wanted - size)});
        largest_read_bytes_ = sent_ < expected_ ? std::max(size, min_read_bytes) : largest_read_bytes_;
    }
    // The file has grown, or its size was never true, as in /proc.
    if (sent_ > expected_) {
        expected_ = 2 * sent_;
    }
}

/// Takes the answers that have come, and waits until at most `allowed_bytes` are unanswered.
Future<bool> FileStream::settle(std::size_t allowed_bytes) {
    while (write_refusal_.empty() && !writes_.empty() &&
           (writes_.front().refusal.ready() || sent_ - progress_.position > allowed_bytes)) {
        Write write = std::move(writes_.front());
        writes_.pop_front();
        write_refusal_ = co_await write.refusal;
        if (write_refusal_.empty()) {
            progress_.position = write.end;
            progress_.advanced = Meter::Clock::now();
        }
    }
    // Named, as clang-tidy takes an empty() after co_return for an ignored result.
    const bool accepted = write_refusal_.empty();
    co_return accepted;
}

Future<std::uint64_t> FileStream::send() {
    for (bool healthy = true; healthy;) {
        read_ahead();
        Read read = std::move(reads_.front());
        reads_.pop_front();
        Result<std::string> bytes = co_await read.bytes;
        if (bytes.value.empty()) {
            read_refusal_ = bytes.refusal;
            break;
        }
        pass_on(std::move(bytes.value), read.size);
        healthy = co_await settle(stripes_ != nullptr ? stripes_->window_bytes() : write_window_bytes);
    }
    if (stripes_ != nullptr) {
        stripes_->remove_names();
    }
    co_return sent_;
}

Future<bool> FileStream::finish() {
    const bool written = co_await settle(0);
    // After a refusal, none may come later than what tidies up.
    for (; stripes_ != nullptr && !writes_.empty(); writes_.pop_front()) {
        co_await writes_.front().refusal;
    }
    co_return written&& read_refusal_.empty();
}

} // namespace client::transfer
