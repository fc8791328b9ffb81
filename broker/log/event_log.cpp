#include "broker/log/event_log.hpp"

#include "broker/log/log.hpp"

namespace broker {
namespace {

constexpr std::size_t recent_entries = 20;
constexpr std::size_t max_text_bytes = 1024;

proto::Event to_event(const EventLog::Entry& entry) {
    return {entry.destination, entry.pid, age_of(entry.since), entry.text, entry.name};
}

bool has_logged_in_since(const proto::Event& event, const proto::Status& status) {
    return std::ranges::any_of(status.connections, [&](const proto::ConnectionStatus& held) {
        return held.is(proto::ConnectionPhase::ready) && held.age <= event.age &&
               proto::cat(held.address.text(), held.via.empty() ? "" : " via ", held.via) ==
                   event.destination;
    });
}

template <class T>
void enlist(std::vector<std::weak_ptr<T>>& list, const std::shared_ptr<T>& item) {
    std::erase_if(list, [](const auto& weak) { return weak.expired(); });
    list.push_back(item);
}

} // namespace

void EventLog::failure(Entry entry) {
    log::warning(entry.destination, ": ", entry.text);
    keep(failures_, std::move(entry));
}

void EventLog::fallback(Entry entry) {
    log::info(entry.destination, ": fell back to OpenSSH: ", entry.text);
    keep(fallbacks_, std::move(entry));
}

void EventLog::keep(std::deque<Entry>& recent, Entry entry) {
    entry.text = entry.text.substr(0, max_text_bytes);
    const std::scoped_lock lock(mutex_);
    std::erase_if(recent, [&](const Entry& old) {
        return old.destination == entry.destination && old.text == entry.text;
    });
    recent.push_front(std::move(entry));
    recent.resize(std::min(recent.size(), recent_entries));
}

std::shared_ptr<const EventLog::Entry> EventLog::prompt(Entry entry) {
    auto held = std::make_shared<const Entry>(std::move(entry));
    const std::scoped_lock lock(mutex_);
    enlist(prompts_, held);
    return held;
}

EventLog::Transfer::Transfer(proto::TransferStatus copy, audit::Origin origin)
    : about(std::move(copy)), entry("copy", {std::move(origin), about.to_name, about.to},
                                    {{"source", about.from_name},
                                     {"source_account", about.from},
                                     {"direction", about.is_pull ? "pull" : "push"},
                                     {"path", about.path},
                                     {"way", about.way()}}) {}

EventLog::Transfer::~Transfer() {
    entry.set_bytes(about.is_pull ? 0 : bytes.load(), about.is_pull ? bytes.load() : 0);
}

proto::TransferStatus EventLog::Transfer::status() const {
    proto::TransferStatus now = about;
    now.age = age_of(since);
    now.bytes = bytes;
    now.total_bytes = total_bytes;
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - since).count();
    now.bytes_per_second = now.bytes / std::max<std::uint64_t>(milliseconds, 1) * 1000;
    return now;
}

std::shared_ptr<EventLog::Transfer> EventLog::transfer(proto::TransferStatus about, audit::Origin origin) {
    auto held = std::make_shared<Transfer>(std::move(about), std::move(origin));
    const std::scoped_lock lock(mutex_);
    enlist(transfers_, held);
    return held;
}

void EventLog::describe(proto::Status& status) const {
    const std::scoped_lock lock(mutex_);
    for (const Entry& failure : failures_) {
        proto::Event& event = status.failures.emplace_back(to_event(failure));
        const bool has_advice = !failure.reason.empty() && failure.reason != failure.text;
        if (has_advice && has_logged_in_since(event, status)) {
            event.text = failure.reason.substr(0, max_text_bytes) + " (logged in since)";
        }
    }
    std::ranges::transform(fallbacks_, std::back_inserter(status.fallbacks), to_event);
    for (const auto& weak : prompts_) {
        if (const auto entry = weak.lock()) {
            status.prompts.push_back(to_event(*entry));
        }
    }
    for (const auto& weak : transfers_) {
        if (const auto running = weak.lock()) {
            status.transfers.push_back(running->status());
        }
    }
}

} // namespace broker
