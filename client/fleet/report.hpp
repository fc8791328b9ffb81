#pragma once

#include "client/session/sink.hpp"
#include "client/system/io.hpp"

namespace client {

/// What one host of a `broker run` has said, and how its command ended.
struct HostResult {
    std::string name;
    std::string output; ///< what has not been shown yet
    std::string errors;
    std::optional<std::uint32_t> status;
    std::string failure; ///< why there is no status
    std::chrono::milliseconds duration{0};

    [[nodiscard]] bool is_ok() const { return status == 0; }
};

/// Prints the results of a `broker run`. Its functions wait for a slow reader. They fail if that leaves, and
/// a signal meanwhile ends the process.
class FleetReport {
public:
    enum class Form : std::uint8_t { lines, grouped, json };

    explicit FleetReport(Form form) : form_(form) {}

    /// Shows and takes out what can be shown before the host has ended.
    void show_so_far(HostResult& host);
    void add(HostResult ended);

    /// Prints what was kept for the end, and the summary. Says whether every host succeeded.
    bool finish();

    /// Readable after a signal that should end the run.
    [[nodiscard]] const SignalReader& signals() const { return signals_; }
    /// It stands still while the reader holds us up, which is no host's fault.
    [[nodiscard]] std::chrono::steady_clock::time_point now() const {
        return std::chrono::steady_clock::now() - held_up_;
    }

private:
    void put(int fd, std::string_view text);
    void show_lines(int fd, const std::string& name, std::string& text, std::size_t size);
    void show_groups();

    Form form_;
    const SignalReader signals_{SIGINT, SIGTERM, SIGHUP};
    Sink output_{STDOUT_FILENO};
    Sink errors_{STDERR_FILENO};
    std::chrono::steady_clock::duration held_up_{0};
    std::vector<HostResult> ended_;
};

} // namespace client
