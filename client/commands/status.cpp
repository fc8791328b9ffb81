#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/link/conversation.hpp"
#include "client/link/daemons.hpp"
#include "client/status/render.hpp"
#include "client/system/io.hpp"
#include "proto/base/locations.hpp"

#include <sys/ioctl.h>

namespace client {
namespace {

/// Keeps what is about the hosts that the patterns name, by their HostName or by a name that was typed.
void filter(proto::Status& status, const proto::Strings& patterns) {
    proto::Strings kept;
    const auto is_wanted = [&](const proto::Address& address, const proto::Strings& names) {
        return std::ranges::any_of(patterns, [&](const std::string& pattern) {
            return proto::Address::parse(pattern).value_or(proto::Address()).selects(address, names);
        });
    };
    for (auto* list : {&status.connections, &status.remembered}) {
        std::erase_if(*list, [&](const auto& held) { return !is_wanted(held.address, held.names); });
    }
    std::ranges::transform(status.connections, std::back_inserter(kept),
                           [](const auto& held) { return held.address.text(); });
    const auto concerns = [&](const std::string& destination, const std::string& name = "") {
        const auto address =
            proto::Address::parse(destination.substr(0, destination.find(' '))).value_or(proto::Address());
        return proto::has(kept, address.text()) || is_wanted(address, {address.host, name});
    };
    std::erase_if(status.transfers, [&](const auto& transfer) {
        return !concerns(transfer.from, transfer.from_name) && !concerns(transfer.to, transfer.to_name);
    });
    for (auto* events : {&status.queued, &status.prompts, &status.fallbacks, &status.failures}) {
        std::erase_if(*events,
                      [&](const proto::Event& event) { return !concerns(event.destination, event.name); });
    }
}

/// Redraws in place, as much as fits.
std::string as_screen(const std::string& text) {
    winsize size{};
    ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    const bool fits = size.ws_row <= 2 || std::ranges::count(text, '\n') < size.ws_row;
    std::string screen = "\x1b[H";
    int row = 0;
    for (proto::Lines lines(text, ""); const auto line = lines.next(); ++row) {
        if (!fits && row == size.ws_row - 2) {
            screen += "...\x1b[K\n";
            break;
        }
        screen += proto::cat(*line, "\x1b[K\n");
    }
    return screen + "\x1b[J";
}

} // namespace

int status_main(const proto::Strings& arguments) {
    bool json = false;
    bool watch = false;
    bool all = false;
    proto::StatusQuery query;
    proto::Strings hosts;
    const std::vector<Flag> flags{
        {"--json", &json, "one JSON object, for scripts"},
        {"-w,--watch", &watch, "refresh every second"},
        {"-a,--all", &all, "list every idle connection and every event"},
        {"--commands", &query.commands, "show whole command lines, which can hold secrets"},
        {"HOST", &hosts, "only these hosts; * and ? work"},
    };
    if (const auto status = parse_flags(
            "status", "Shows which hosts are logged in to, and what is running. It starts no daemon.", flags,
            arguments)) {
        return *status;
    }
    const bool on_terminal = ::isatty(STDOUT_FILENO) != 0 && proto::environment("TERM") != "dumb";
    while (true) {
        auto status = ask_running_daemon<proto::Status>(query);
        if (status && !hosts.empty()) {
            filter(*status, hosts);
        }
        const Layout layout{columns_of(STDOUT_FILENO), on_terminal && proto::environment("NO_COLOR").empty(),
                            all || !hosts.empty()};
        const auto mismatch = status ? mismatch_with(*status) : std::nullopt;
        const std::string warning =
            mismatch ? proto::cat("Note: ", mismatch->what, "; ", mismatch->advice, '.') : "";
        const std::string text =
            json ? render_json(status, !mismatch) : render_text(status, layout, warning) + finishing_note();
        if (!write_all(STDOUT_FILENO,
                       watch && !json ? (on_terminal ? as_screen(text) : text + '\n') : text) ||
            !watch) {
            return 0;
        }
        ::sleep(1);
    }
}

} // namespace client
