#include "client/fleet/report.hpp"

#include "client/system/io.hpp"

#include <map>
#include <nlohmann/json.hpp>

namespace client {
namespace {

using proto::cat;

/// A longer line is broken, so that memory stays bounded.
constexpr std::size_t max_line_bytes = 1 << 20;
constexpr std::size_t max_names_in_summary = 10;

/// Each with the prefix and a line end. On a terminal, no host can then pass for another.
std::string prefixed(int fd, std::string_view prefix, std::string_view lines) {
    const bool is_terminal = ::isatty(fd) != 0;
    std::string text;
    while (!lines.empty()) {
        std::string_view line = lines.substr(0, lines.find('\n'));
        lines.remove_prefix(std::min(line.size() + 1, lines.size()));
        line.remove_suffix(is_terminal && line.ends_with('\r') ? 1 : 0);
        text += cat(prefix, is_terminal ? proto::printable(line, "\t") : std::string(line), '\n');
    }
    return text;
}

std::size_t whole_lines_in(const std::string& text) {
    const std::size_t size = text.rfind('\n') + 1;
    return text.size() - size > max_line_bytes ? text.size() : size;
}

std::string ending_of(const HostResult& host) {
    return host.status ? cat("exit ", *host.status) : host.failure;
}

std::string as_json(const HostResult& host) {
    using Json = nlohmann::ordered_json;
    const Json json{{"host", host.name},
                    {"status", host.status ? Json(*host.status) : Json()},
                    {"error", host.status ? Json() : Json(host.failure)},
                    {"stdout", host.output},
                    {"stderr", host.errors},
                    {"duration_ms", host.duration.count()}};
    return json.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

} // namespace

void FleetReport::put(int fd, std::string_view text) {
    Sink& sink = fd == STDOUT_FILENO ? output_ : errors_;
    const auto start = std::chrono::steady_clock::now();
    for (sink.write(text); !sink.drained(); sink.resume()) {
        std::array<pollfd, 2> wanted{{sink.interest(), {signals_.fd(), POLLIN, 0}}};
        proto::os::poll(wanted, -1);
        if (const int number = wanted[1].revents != 0 ? signals_.take() : 0; number != 0) {
            ::_exit(128 + number); // a word about it could wait for the same reader
        }
    }
    held_up_ += std::chrono::steady_clock::now() - start;
    if (output_.error() != 0) {
        proto::fail("cannot write the output: ", proto::error_text(output_.error()));
    }
}

void FleetReport::show_lines(int fd, const std::string& name, std::string& text, std::size_t size) {
    if (size > 0) {
        put(fd, prefixed(fd, proto::printable(name) + ": ", std::string_view(text).substr(0, size)));
        text.erase(0, size);
    }
}

void FleetReport::show_so_far(HostResult& host) {
    if (form_ == Form::lines) {
        show_lines(STDOUT_FILENO, host.name, host.output, whole_lines_in(host.output));
        show_lines(STDERR_FILENO, host.name, host.errors, whole_lines_in(host.errors));
    }
}

void FleetReport::add(HostResult ended) {
    if (form_ == Form::lines) {
        show_lines(STDOUT_FILENO, ended.name, ended.output, ended.output.size());
        show_lines(STDERR_FILENO, ended.name, ended.errors, ended.errors.size());
        if (!ended.is_ok()) {
            print_error(proto::printable(cat("broker: ", ended.name, ": ", ending_of(ended))), '\n');
        }
    } else if (form_ == Form::json) {
        put(STDOUT_FILENO, as_json(ended));
        ended.output = ended.errors = std::string();
    }
    ended_.push_back(std::move(ended));
}

void FleetReport::show_groups() {
    using Content = std::tuple<bool, std::string, std::string_view, std::string_view>;
    std::map<Content, proto::Strings> groups;
    for (const HostResult& host : ended_) {
        groups[{!host.is_ok(), ending_of(host), host.output, host.errors}].push_back(host.name);
    }
    for (const auto& [content, names] : groups) {
        const auto& [has_failed, ending, output, errors] = content;
        const std::string heading =
            cat("== ", proto::join(names, ", "), " (", names.size(), has_failed ? "): " + ending : ")");
        put(STDOUT_FILENO, cat(proto::printable(heading), '\n', prefixed(STDOUT_FILENO, "   ", output),
                               prefixed(STDOUT_FILENO, " ! ", errors)));
    }
}

bool FleetReport::finish() {
    std::ranges::sort(ended_, {}, &HostResult::name);
    if (form_ == Form::grouped) {
        show_groups();
    }
    proto::Strings failed;
    for (const HostResult& host : ended_) {
        if (!host.is_ok()) {
            failed.push_back(host.name);
        }
    }
    const std::size_t count = failed.size();
    if (count > max_names_in_summary) {
        failed.resize(max_names_in_summary);
        failed.emplace_back("...");
    }
    print_error(proto::count_of(ended_.size(), "host"), ": ", ended_.size() - count, " ok",
                count == 0 ? "" : cat(", ", count, " failed: ", proto::printable(proto::join(failed, ", "))),
                '\n');
    return count == 0;
}

} // namespace client
