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

std::optional<std::chrono::seconds> TransferStatus::longest_time_left() const {
    if (bytes >= total_bytes || bytes_per_second == 0) {
        return std::nullopt;
    }
    return std::chrono::seconds(
        std::min<std::uint64_t>((total_bytes - bytes) / bytes_per_second, UINT32_MAX) + 1);
}

std::string TransferStatus::ends() const {
    const std::string target = path.empty() ? to_name : cat(to_name, ':', path);
    return is_pull ? cat(target, " -> ", from_name) : cat(from_name, " -> ", target);
}

std::string TransferStatus::amount() const {
    return format_bytes(bytes) + (bytes < total_bytes ? " of up to " + format_bytes(total_bytes) : "");
}

std::string TransferStatus::text() const {
    const auto left = longest_time_left();
    return cat(ends(), is_linked ? "  host to host  " : "  through the controller  ", amount(), "  ",
               format_bytes(bytes_per_second), "/s",
               left ? cat("  at most ", format_duration(*left), " left") : "");
}

} // namespace proto
