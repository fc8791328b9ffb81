#include "client/commands/entry_points.hpp"
#include "client/commands/flags.hpp"
#include "client/system/io.hpp"
#include "client/system/moment.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"
#include "proto/name_note.hpp"

#include <fcntl.h>
#include <map>

namespace client {
namespace {

/// Picks the lines about some hosts. It learns their names from the log itself, so they need not be held.
class LogFilter {
public:
    LogFilter(const proto::Strings& hosts, Moment since) : patterns_(host_patterns(hosts)), since_(since) {}

    /// Takes any piece of the log, and gives the wanted lines that it completes.
    std::string take(std::string_view piece) {
        unfinished_ += piece;
        const std::size_t complete = unfinished_.rfind('\n') + 1;
        const proto::Strings lines = proto::split(unfinished_.substr(0, complete), "\n");
        unfinished_.erase(0, complete);
        std::string wanted;
        for (const std::string& line : lines) {
            wanted += (patterns_.empty() || concerns_hosts(line)) && is_recent(line) ? line + '\n' : "";
        }
        return wanted;
    }

    void learn_names(std::string_view log) {
        for (const std::string& line : proto::split(log, "\n")) {
            learn_name(line);
        }
    }

private:
    [[nodiscard]] bool is_recent(std::string_view line) const {
        return since_ == Moment() || parse_date(line.substr(0, line.find('.'))).value_or(since_) >= since_;
    }

    void learn_name(std::string_view line) {
        if (const auto note = proto::NameNote::find_in(line)) {
            proto::Strings& names = names_[note->account.text()];
            if (!proto::has(names, note->name)) {
                names.push_back(note->name);
            }
        }
    }

    bool concerns_hosts(const std::string& line) {
        learn_name(line);
        return std::ranges::any_of(proto::split(line, " ,;"), [&](std::string_view word) {
            const auto account = proto::Address::parse(word.substr(0, word.find_last_not_of(":.") + 1));
            return account && !account->user.empty() && is_wanted(*account);
        });
    }

    bool is_wanted(const proto::Address& account) {
        proto::Strings names = names_[account.text()];
        names.push_back(account.host);
        return std::ranges::any_of(patterns_,
                                   [&](const auto& pattern) { return pattern.selects(account, names); });
    }

    std::vector<proto::Address> patterns_;
    Moment since_;
    std::map<std::string, proto::Strings> names_; ///< by account
    std::string unfinished_;
};

/// Makes stdout a pipe to a child that filters it, so that the child ends with whatever this process becomes.
void filter_following_output(LogFilter& filter) {
    auto pipe = proto::os::make_pipe();
    fork_to([&] {
        pipe.second.close();
        std::array<char, 4096> buffer{};
        while (const std::size_t count = read_some(pipe.first.get(), buffer.data(), buffer.size())) {
            if (!write_all(STDOUT_FILENO, filter.take({buffer.data(), count}))) {
                break;
            }
        }
        return 0;
    });
    ::dup2(pipe.second.get(), STDOUT_FILENO);
}

std::string read_log(const std::string& path) {
    constexpr std::size_t max_log_bytes = 64 << 20;
    const proto::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return file ? read_all(file.get(), max_log_bytes, path) : "";
}

std::string last_lines(const std::string& text, std::uint64_t count) {
    const proto::Strings lines = proto::split(text, "\n");
    std::string last;
    for (std::size_t at = lines.size() - std::min<std::uint64_t>(count, lines.size()); at < lines.size();
         ++at) {
        last += lines[at] + '\n';
    }
    return last;
}

} // namespace

int logs_main(const proto::Strings& arguments) {
    bool follow = false;
    std::string lines;
    std::string since;
    proto::Strings hosts;
    const std::vector<Flag> flags{
        {"-f,--follow", &follow, "go on printing as it grows"},
        {"-n,--lines", &lines, "only the last so many lines (with -f, 50 by default)", "N"},
        {"--since", &since, since_help, "WHEN"},
        {"HOST", &hosts, "only the lines about these hosts; * and ? work"}};
    if (const auto status = parse_flags("logs",
                                        "Prints the daemon's log of connections and failures. `broker audit` "
                                        "shows what was done over them.",
                                        flags, arguments)) {
        return *status;
    }
    const auto count =
        lines.empty() ? std::optional(follow && since.empty() ? 50 : UINT64_MAX) : proto::parse_number(lines);
    if (!count) {
        proto::fail("-n takes a number of lines, not ", lines);
    }
    const std::string path = proto::log_path(proto::socket_path());
    if (!proto::check_socket_folder(path) || ::access(path.c_str(), R_OK) != 0) {
        proto::fail("there is no log yet at ", path);
    }
    LogFilter filter(hosts, parse_since(since));
    const std::string log = read_log(path);
    // A name may have been noted before the log was rotated.
    std::string older;
    if (!hosts.empty() || !since.empty()) {
        older = read_log(proto::log_path(proto::socket_path() + ".2")) +
                read_log(proto::log_path(proto::socket_path() + ".1"));
        filter.learn_names(older + log);
    }
    print(last_lines(filter.take(since.empty() ? log : older + log), *count));
    if (!follow) {
        return 0;
    }
    if (!hosts.empty()) {
        filter_following_output(filter);
    }
    exec({"tail", "-c", proto::cat('+', log.size() + 1), "-F", path});
}

} // namespace client
