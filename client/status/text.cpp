#include "client/status/render.hpp"

#include <array>

namespace client {
namespace {

using proto::cat;
using proto::count_of;
using proto::format_duration;
using proto::Wait;
using State = proto::ConnectionPhase;

constexpr std::size_t max_idle_shown = 20;
constexpr std::size_t max_events_shown = 5;

enum class Tone : std::uint8_t { plain = 0, heading = 1, problem = 31, good = 32, notice = 33 };

std::string format_round_trip(std::chrono::microseconds time) {
    const auto tenths = time.count() / 100;
    return time.count() == 0 ? "-" : cat(tenths / 10, tenths < 100 ? cat('.', tenths % 10) : "", " ms");
}

/// When the login ends, and whether it can be made again unattended.
std::string describe_login(const proto::ConnectionStatus& held) {
    proto::Strings parts{"held until unused for " + format_duration(held.idle_timeout)};
    if (held.expires) {
        parts.push_back(held.expires->count() == 0 ? "expired"
                                                   : "expires in " + format_duration(*held.expires));
    }
    if (held.remembers_password) {
        parts.emplace_back("password remembered");
    }
    return proto::join(parts, ", ");
}

std::string describe_route(const proto::ConnectionStatus& held) {
    return cat(held.names.size() > 1 ? held.names[1] + "  " : "", held.address.text(),
               held.via.empty() ? "" : " via ", held.via);
}

bool is_stuck(const proto::ChannelStatus& channel) {
    return channel.wait == Wait::password_prompt || channel.wait == Wait::output_held_open;
}

/// Its words name what is waited for, and so need "waits for" in front.
bool names_awaited(Wait wait) {
    return wait == Wait::command || wait == Wait::command_to_read || wait == Wait::caller_to_read;
}

/// In the order in which they are listed.
enum class Urgency : std::uint8_t { problem, work, rest };

Urgency urgency(const proto::ConnectionStatus& connection) {
    if (!connection.is(State::ready) || std::ranges::any_of(connection.channels, is_stuck)) {
        return Urgency::problem;
    }
    return connection.channels.empty() ? Urgency::rest : Urgency::work;
}

Tone tone_of(const proto::ConnectionStatus& connection) {
    if (connection.is(State::ready)) {
        return Tone::good;
    }
    return connection.is(State::silent) ? Tone::problem : Tone::notice;
}

class Page {
public:
    explicit Page(const Layout& layout) : layout_(layout) {}

    /// Folds at spaces to fit, and indents what follows a little more.
    void line(std::size_t indent, std::string_view raw, Tone tone = Tone::plain) {
        const std::string safe = proto::printable(raw);
        for (std::string_view rest = safe; !rest.empty(); indent = std::max<std::size_t>(indent, 6)) {
            const std::size_t room = std::max<std::size_t>(layout_.columns, 40) - indent;
            const auto space = rest.rfind(' ', room);
            auto end = rest.size() <= room || space == std::string_view::npos || space == 0 ? room : space;
            while (end < rest.size() && (rest[end] & 0xc0) == 0x80) {
                --end; // not inside a UTF-8 character
            }
            const auto piece = rest.substr(0, end);
            const bool tinted = layout_.colour && tone != Tone::plain;
            text_ += cat(std::string(indent, ' '), tinted ? cat("\x1b[", static_cast<int>(tone), 'm') : "",
                         proto::trim(piece), tinted ? "\x1b[0m\n" : "\n");
            rest = proto::trim(rest.substr(piece.size()));
        }
    }

    void heading(std::string_view title) {
        text_ += '\n';
        line(0, title, Tone::heading);
    }

    void events(std::string_view title, const std::vector<proto::Event>& events, Tone tone,
                std::string_view when) {
        if (events.empty()) {
            return;
        }
        heading(title);
        const std::size_t shown =
            layout_.every_connection ? events.size() : std::min(events.size(), max_events_shown);
        for (std::size_t at = 0; at < shown; ++at) {
            line(2,
                 cat(events[at].destination, "  pid ", events[at].pid, ", ", format_duration(events[at].age),
                     when, ": ", events[at].text),
                 tone);
        }
        line(2, shown < events.size() ? cat("and ", events.size() - shown, " more") : "");
    }

    void connection(const proto::ConnectionStatus& held) {
        line(2,
             cat(describe_route(held), "  ", held.state,
                 held.auth.empty()
                     ? cat(" for ", format_duration(held.age))
                     : cat(", logged in by ", held.auth, ' ', format_duration(held.age), " ago")),
             tone_of(held));
        if (!held.auth.empty()) {
            line(4, describe_login(held));
            line(4, cat("reused ", count_of(held.logins_saved, "time"), ", sent ",
                        proto::format_bytes(held.bytes_sent), ", received ",
                        proto::format_bytes(held.bytes_received), ", ", held.slots_used,
                        held.slots ? cat(" of ", *held.slots) : "",
                        held.slots.value_or(held.slots_used) == 1 ? " session" : " sessions", " in use"));
            line(4, cat("round trip ", format_round_trip(held.round_trip), ", last heard ",
                        format_duration(held.quiet), " ago, key exchange ", held.key_exchange));
        }
        for (const auto& channel : held.channels) {
            line(4,
                 cat("- ", channel.pid == 0 ? "" : cat("pid ", channel.pid, "  "),
                     channel.kind == "command" ? "" : channel.kind + ' ', channel.command, "  ",
                     format_duration(channel.age), names_awaited(channel.wait) ? "  waits for " : "  ",
                     channel.waiting_for),
                 is_stuck(channel) ? Tone::problem : Tone::plain);
        }
    }

    void connections(std::vector<proto::ConnectionStatus> all) {
        std::ranges::stable_sort(all, {}, [](const auto& held) {
            return std::pair(urgency(held), held.names.empty() ? "" : held.names.back());
        });
        const auto idle = static_cast<std::size_t>(std::ranges::count(all, Urgency::rest, urgency));
        const bool summed_up = idle > max_idle_shown && !layout_.every_connection;
        heading(all.empty() ? "No connections." : "Connections");
        for (std::size_t at = 0; at < all.size() - (summed_up ? idle : 0); ++at) {
            connection(all[at]);
        }
        line(2, summed_up ? cat(idle, " are ready and idle; name a host, or add --all, to see them") : "");
    }

    void remembered(const std::vector<proto::ConnectionStatus>& all) {
        if (all.empty()) {
            return;
        }
        heading("Not connected");
        const std::size_t shown =
            layout_.every_connection ? all.size() : std::min(all.size(), max_idle_shown);
        for (std::size_t at = 0; at < shown; ++at) {
            line(2, cat(describe_route(all[at]), "  ", describe_login(all[at])));
        }
        line(2, shown < all.size() ? cat("and ", all.size() - shown, " more") : "");
    }

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    const Layout& layout_;
    std::string text_;
};

} // namespace

std::string render_text(const std::optional<proto::Status>& status, const Layout& layout,
                        const std::string& warning) {
    if (!status) {
        return "No daemon is running. One starts on first use.\n";
    }
    std::uint64_t saved = 0;
    for (const auto& held : status->connections) {
        saved += held.logins_saved;
    }
    Page page(layout);
    page.line(0, cat("brokerd ", status->release, ", pid ", status->pid, ", up ",
                     format_duration(status->age), ": ", count_of(status->connections.size(), "connection"),
                     ", reused ", count_of(saved, "time")));
    page.line(0, warning, Tone::notice);
    page.line(0, status->audit_loss, Tone::problem);
    page.events("Waiting for an answer", status->prompts, Tone::problem, "");
    page.connections(status->connections);
    page.remembered(status->remembered);
    if (!status->transfers.empty()) {
        page.heading("Copies between hosts");
    }
    for (const auto& transfer : status->transfers) {
        page.line(2, cat(transfer.text(), "  pid ", transfer.pid));
    }
    page.events("Waiting for their turn", status->queued, Tone::notice, "");
    page.events("Calls that were left to OpenSSH", status->fallbacks, Tone::notice, " ago");
    page.events("Recent failures", status->failures, Tone::plain, " ago");
    return page.text();
}

} // namespace client
