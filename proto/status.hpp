#pragma once

#include "proto/base/pattern.hpp"
#include "proto/frame.hpp"

/// What `broker status` shows. docs/status.md describes each field.
namespace proto {

struct StatusQuery {
    static constexpr FrameType type = FrameType::status_query;
    bool commands = false; ///< whole command lines, which can hold secrets
    static auto fields(auto& self) { return std::tie(self.commands); }
};

struct ChannelStatus {
    std::string kind;
    std::uint32_t pid = 0;
    std::string command;
    std::chrono::seconds age{0};
    std::string waiting_for;
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
    static auto fields(auto& self) {
        return std::tie(self.kind, self.pid, self.command, self.age, self.waiting_for, self.bytes_sent,
                        self.bytes_received);
    }
};

struct ConnectionStatus {
    Address address;
    Strings names;
    std::string via;
    std::string state;
    std::string auth;
    std::string cipher;
    std::chrono::seconds age{0};
    std::chrono::seconds quiet{0};
    std::chrono::microseconds round_trip{0};
    std::uint32_t slots_used = 0;
    std::optional<std::uint32_t> slots;
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
    std::uint64_t logins_saved = 0;
    std::vector<ChannelStatus> channels;
    static auto fields(auto& self) {
        return std::tie(self.address, self.names, self.via, self.state, self.auth, self.cipher, self.age,
                        self.quiet, self.round_trip, self.slots_used, self.slots, self.bytes_sent,
                        self.bytes_received, self.logins_saved, self.channels);
    }
};

/// A queued caller, a pending prompt, a fallback or a failure.
struct Event {
    std::string destination;
    std::uint32_t pid = 0;
    std::chrono::seconds age{0};
    std::string text;
    std::string name; ///< the host as the caller typed it, if known
    static auto fields(auto& self) {
        return std::tie(self.destination, self.pid, self.age, self.text, self.name);
    }
};

struct TransferStatus {
    std::string from;
    std::string to;
    std::uint32_t pid = 0;
    std::chrono::seconds age{0};
    std::uint64_t bytes = 0;
    static auto fields(auto& self) { return std::tie(self.from, self.to, self.pid, self.age, self.bytes); }
};

struct Status {
    static constexpr FrameType type = FrameType::status;
    std::uint32_t pid = 0;
    std::string exe;
    std::string release;
    std::chrono::seconds age{0};
    std::vector<ConnectionStatus> connections;
    std::vector<TransferStatus> transfers;
    std::vector<Event> queued;
    std::vector<Event> prompts;
    std::vector<Event> fallbacks;
    std::vector<Event> failures;
    static auto fields(auto& self) {
        return std::tie(self.pid, self.exe, self.release, self.age, self.connections, self.transfers,
                        self.queued, self.prompts, self.fallbacks, self.failures);
    }
};

} // namespace proto
