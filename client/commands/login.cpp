#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/config/command_line.hpp"
#include "client/link/conversation.hpp"
#include "client/link/daemons.hpp"
#include "client/link/prompt.hpp"
#include "client/system/io.hpp"

namespace client {
namespace {

using proto::cat;
using proto::Strings;

constexpr std::size_t max_password_bytes = 4096;

/// Answers the prompts of one `broker login`, with one password for all hosts if asked to.
class Answerer {
public:
    explicit Answerer(bool shares) : shares_(shares) {}
    Answerer(const Answerer&) = delete;
    Answerer& operator=(const Answerer&) = delete;
    ~Answerer() { proto::wipe(password_); }

    void read_from_stdin() {
        proto::os::forbid_inspection();
        password_.reserve(max_password_bytes);
        // A byte at a time, as what follows the line is not ours, and its end may never come.
        for (char next = 0; read_some(STDIN_FILENO, &next, 1) == 1 && next != '\n';) {
            if (password_.size() == max_password_bytes) {
                proto::fail("the password is over the limit of ", max_password_bytes, " bytes");
            }
            password_ += next;
        }
        password_.resize(std::min(password_.size(), password_.find('\r')));
        if (password_.empty()) {
            proto::fail("--password-stdin: no password came");
        }
        shares_ = has_password_ = true;
    }

    std::optional<std::string> answer(const proto::Prompt& prompt, const Reporter& reporter) {
        // A jump host has a credential of its own.
        if (!shares_ || prompt.kind != proto::Prompt::Kind::password || prompt.for_jump_host) {
            return ask_person(prompt, reporter);
        }
        if (prompt.repeated) {
            return std::nullopt;
        }
        if (!has_password_) {
            auto typed = ask_person(prompt, reporter);
            has_password_ = typed.has_value();
            password_ = std::move(typed).value_or("");
        }
        gave_shared_ = has_password_;
        return has_password_ ? std::optional(password_) : std::nullopt;
    }

    /// Whether the shared password was given since the last call.
    bool take_gave_shared() { return std::exchange(gave_shared_, false); }

private:
    std::string password_;
    bool shares_;
    bool has_password_ = false;
    bool gave_shared_ = false;
};

/// A hint to run `broker login` is no use here.
std::string explain_login_failure(const proto::Failure& failure) {
    switch (failure.hint().kind) {
    case proto::Hint::Kind::give_password:
        return failure.reason() + "; it wants a password, typed on a terminal";
    case proto::Hint::Kind::give_code: return failure.reason() + "; it wants a code, typed on a terminal";
    default: return failure.what();
    }
}

std::string log_in(const CommandLine& line, const std::string& host, std::chrono::seconds hold,
                   Answerer& answerer) {
    const Destination destination(line.given, parse_account(host));
    const Reporter reporter(destination.options(), line.log_file);
    proto::Login request{destination.target(), hold};
    if (!request.target.reuse) {
        proto::fail("with BROKER_REUSE=no, nothing would be held");
    }
    Conversation conversation(request, reporter);
    conversation.ask_with([&](const proto::Prompt& prompt) { return answerer.answer(prompt, reporter); });
    const std::string methods = conversation.await<proto::LoggedIn>().methods;
    return cat(request.target.describe(), ": logged in by ", methods, ", held for ",
               proto::format_duration(hold));
}

/// The names under which the daemon may hold a host. A user or port narrows them only if it was given.
std::vector<proto::Address> names_of(const CommandLine& line, const std::string& host) {
    proto::Address typed = parse_account(host);
    const Options& given = line.given.options;
    typed.user = given.is_set("User") ? given.text("User") : typed.user;
    typed.port = given.is_set("Port") ? static_cast<std::uint16_t>(given.number("Port")) : typed.port;
    if (typed.host.find_first_of("*?") != std::string::npos) {
        return {typed};
    }
    const Destination destination(line.given, typed);
    const proto::Address resolved{destination.options().text("User"), destination.host(),
                                  static_cast<std::uint16_t>(destination.options().number("Port"))};
    return {typed, resolved};
}

} // namespace

int login_main(const Strings& arguments) {
    Strings rest = arguments;
    std::string duration = "12h";
    bool same_password = false;
    bool from_stdin = false;
    const std::vector<Flag> flags{
        {"--for", &duration, "hold the login for this long after its last use (default 12h)", "DURATION"},
        {"--same-password", &same_password,
         "ask once, try that password on every host, and stop at the first rejection"},
        {"--password-stdin", &from_stdin,
         "like --same-password, with the first line of stdin as the password"},
    };
    const std::string description = "Logs in now, for later callers that cannot prompt: broker login "
                                    "[OPTIONS] [ssh options] [user@]HOST...";
    if (const auto status = parse_flags("login", description, flags, take_long_flags(rest, {"--for"}))) {
        return *status;
    }
    const auto hold = proto::parse_duration(duration).value_or(std::chrono::seconds(0));
    if (hold.count() == 0) {
        proto::fail("--for takes a duration such as 30m or 8h, not ", duration);
    }
    const auto line = CommandLine::parse_hosts(rest);
    const Strings& hosts = line.command;
    if (hosts.empty()) {
        proto::fail("login needs a host; see broker login --help");
    }
    Answerer answerer(same_password);
    if (from_stdin) {
        answerer.read_from_stdin();
    }
    int status = 0;
    for (std::size_t at = 0; at < hosts.size(); ++at) {
        const std::string progress = hosts.size() > 1 ? cat('[', at + 1, '/', hosts.size(), "] ") : "";
        try {
            print(progress, proto::printable(log_in(line, hosts[at], hold, answerer)), '\n');
            answerer.take_gave_shared();
        } catch (const proto::Failure& failure) {
            status = proto::failure_status;
            const bool stops = answerer.take_gave_shared() && at + 1 < hosts.size();
            print_error(progress, "broker: ", proto::printable(explain_login_failure(failure)),
                        stops ? cat("; stopped, with ", hosts.size() - at - 1, " more not tried") : "", '\n');
            if (stops) {
                break;
            }
        }
    }
    return status;
}

int logout_main(const Strings& arguments) {
    Strings rest = arguments;
    bool all = false;
    const std::string description =
        "Closes connections and forgets their secrets: broker logout [ssh options] [user@]HOST... | --all";
    if (const auto status =
            parse_flags("logout", description, {{"--all", &all, "every host"}}, take_long_flags(rest, {}))) {
        return *status;
    }
    const auto line = CommandLine::parse_hosts(rest);
    if (all != line.command.empty()) {
        proto::fail("logout takes either hosts or --all");
    }
    const auto log_out = [](const std::string& what, const proto::Logout& request) {
        std::uint32_t closed = 0;
        ask_every_daemon(proto::to_frame(request), [&](DaemonLink& link) {
            closed += Conversation::expect<proto::LoggedOut>(link.await_frame()).routes;
        });
        print(proto::printable(what), closed > 0 ? ": logged out\n" : ": nothing was held\n");
    };
    if (all) {
        log_out("all hosts", {});
    }
    for (const auto& host : line.command) {
        log_out(host, {names_of(line, host)});
    }
    print(finishing_note());
    return 0;
}

} // namespace client
