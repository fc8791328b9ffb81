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

enum class ConnectionPhase : std::uint8_t { connecting, logging_in, ready, silent, retiring };

/// As the wire and the JSON spell it.
std::string name_of(ConnectionPhase state);

/// What a channel waits for.
enum class Wait : std::uint8_t {
    nothing,
    command,
    command_to_read,
    caller_to_read,
    password_prompt,
    output_held_open, ///< its detail says how the command ended
    caller_gone,
    forwarded_connections,
    transfer_to, ///< its detail is the other host
    transfer_from,
};

/// The words of the JSON's `waiting_for`.
std::string describe(Wait wait, const std::string& detail);

struct ChannelStatus {
    std::string kind;
    std::uint32_t pid = 0;
    std::string command;
    std::chrono::seconds age{0};
    std::string waiting_for;
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
    Wait wait = Wait::nothing;
    static auto fields(auto& self) {
        return std::tie(self.kind, self.pid, self.command, self.age, self.waiting_for, self.bytes_sent,
                        self.bytes_received, self.wait);
    }
};

/// How messages name a route.
inline std::string route_text(const Address& address, const std::string& via) {
    return via.empty() ? address.text() : address.text() + " via " + via;
}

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
    std::string key_exchange;
    std::optional<std::chrono::seconds> expires;
    bool remembers_password = false; ///< or passphrase
    std::chrono::seconds idle_timeout{0};
    std::uint64_t route = 0; ///< 0 for a private one
    /// By which its first caller found it in ssh_config.
    std::string typed_name;
    std::string config_file;

    [[nodiscard]] bool is(ConnectionPhase wanted) const { return state == name_of(wanted); }
    static auto fields(auto& self) {
        return std::tie(self.address, self.names, self.via, self.state, self.auth, self.cipher, self.age,
                        self.quiet, self.round_trip, self.slots_used, self.slots, self.bytes_sent,
                        self.bytes_received, self.logins_saved, self.channels, self.key_exchange,
                        self.expires, self.remembers_password, self.idle_timeout, self.route, self.typed_name,
                        self.config_file);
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

/// A copy between two hosts.
struct TransferStatus {
    std::string from; ///< the source's address, whichever way the files go
    std::string to;
    std::uint32_t pid = 0;
    std::string from_name; ///< as in the inventory, or as typed
    std::string to_name;
    std::string path; ///< on the target; empty under a rule
    bool is_pull = false;
    bool is_linked = false;
    std::chrono::seconds age{0};
    std::uint64_t bytes = 0;
    std::uint64_t total_bytes =
        0; ///< of the source's files, some of which may not need sending; 0 if unknown
    std::uint64_t bytes_per_second = 0;

    /// Nothing if that is not known.
    [[nodiscard]] std::optional<std::chrono::seconds> longest_time_left() const;
    [[nodiscard]] std::string way() const { return is_linked ? "linked" : "carried"; }
    /// "build -> web1:/srv/app"
    [[nodiscard]] std::string ends() const;
    /// "12 MiB of up to 100 MiB"
    [[nodiscard]] std::string amount() const;
    /// All of that, on one line.
    [[nodiscard]] std::string text() const;

    static auto fields(auto& self) {
        return std::tie(self.from, self.to, self.pid, self.from_name, self.to_name, self.path, self.is_pull,
                        self.is_linked, self.age, self.bytes, self.total_bytes, self.bytes_per_second);
    }
};

/// A part of a `[[delegate]]` rule that matches no held connection.
struct UnmatchedRule {
    std::string key; ///< `from` or `to`
    std::string pattern;
    std::string meant; ///< a held host that it nearly matches, as by its inventory name
    static auto fields(auto& self) { return std::tie(self.key, self.pattern, self.meant); }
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
    std::vector<UnmatchedRule> unmatched_rules;
    /// Routes that hold a secret and no connection. Only what belongs to the route is filled in.
    std::vector<ConnectionStatus> remembered;
    /// Whether `exe` is no longer the file that it started from.
    bool was_replaced = false;
    std::string audit_loss; ///< why records are being lost, and how many, if any are
    static auto fields(auto& self) {
        return std::tie(self.pid, self.exe, self.release, self.age, self.connections, self.transfers,
                        self.queued, self.prompts, self.fallbacks, self.failures, self.unmatched_rules,
                        self.remembered, self.was_replaced, self.audit_loss);
    }
};

} // namespace proto
