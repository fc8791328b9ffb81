#include "proto/status.hpp"

namespace proto {

std::string name_of(ConnectionPhase state) {
    constexpr std::array<const char*, 5> names{"connecting", "logging in", "ready", "silent", "retiring"};
    return names.at(static_cast<std::size_t>(state));
}

std::string describe(Wait wait, const std::string& detail) {
    switch (wait) {
    case Wait::command: return "the command";
    case Wait::command_to_read: return "the command to read";
    case Wait::caller_to_read: return "the caller to read";
    case Wait::password_prompt: return "stalled at a password prompt";
    case Wait::output_held_open: return detail + ", output still held open";
    case Wait::caller_gone: return "caller gone, command still running";
    case Wait::forwarded_connections: return "forwarded connections to end";
    case Wait::transfer_to: return "to " + detail;
    case Wait::transfer_from: return "from " + detail;
    default: return "";
    }
}

} // namespace proto
