#pragma once

#include "broker/log/audit.hpp"
#include "proto/status.hpp"

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

namespace broker {

/// What `broker status` shows beside the connections. Usable from any thread.
class EventLog {
public:
    struct Entry {
        std::string destination;
        std::uint32_t pid = 0;
        std::string text;
        std::string name;   ///< as typed
        std::string reason; ///< the text without its advice, for a failure
        Time since = Clock::now();
    };

    /// It goes into the audit log when it is destroyed.
    struct Transfer {
        Transfer(proto::TransferStatus copy, audit::Origin origin);
        Transfer(const Transfer&) = delete;
        Transfer& operator=(const Transfer&) = delete;
        ~Transfer();

        const proto::TransferStatus about; ///< what does not change
        audit::Entry entry;
        Time since = Clock::now();
        std::atomic<std::uint64_t> bytes = 0;
        std::atomic<std::uint64_t> total_bytes = 0;

        [[nodiscard]] proto::TransferStatus status() const;
    };

    /// These two are logged, and the latest few are kept.
    void failure(Entry entry);
    void fallback(Entry entry);

    /// These two are listed for as long as the result is held.
    [[nodiscard]] std::shared_ptr<const Entry> prompt(Entry entry);
    [[nodiscard]] std::shared_ptr<Transfer> transfer(proto::TransferStatus about, audit::Origin origin);

    /// The connections must be in `status` already.
    void describe(proto::Status& status) const;

private:
    void keep(std::deque<Entry>& recent, Entry entry);

    mutable std::mutex mutex_;
    std::deque<Entry> failures_;
    std::deque<Entry> fallbacks_;
    std::vector<std::weak_ptr<const Entry>> prompts_;
    std::vector<std::weak_ptr<Transfer>> transfers_;
};

} // namespace broker
