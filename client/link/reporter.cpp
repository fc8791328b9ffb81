#include "client/link/reporter.hpp"

#include "client/system/io.hpp"

#include <array>
#include <fcntl.h>

namespace client {

Reporter::Reporter(const Options& options, const std::string& log_file) {
    constexpr std::array<std::string_view, 8> levels{"QUIET",   "FATAL",  "ERROR",  "INFO",
                                                     "VERBOSE", "DEBUG1", "DEBUG2", "DEBUG3"};
    const std::string name = options.text("LogLevel");
    level_ = static_cast<std::uint32_t>(std::ranges::find(levels, name == "DEBUG"    ? "DEBUG1"
                                                                  : name == "SILENT" ? "QUIET"
                                                                                     : name) -
                                        levels.begin());
    if (!log_file.empty()) {
        file_ = std::make_shared<proto::Fd>(
            ::open(log_file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
        if (!*file_) {
            proto::fail_errno("Couldn't open logfile ", log_file);
        }
    }
}

void Reporter::write_line(std::string_view text) const {
    const int fd = file_ ? file_->get() : STDERR_FILENO;
    // The terminal may be in raw mode.
    write_all(fd, proto::printable(text) + (::isatty(fd) != 0 ? "\r\n" : "\n"));
}

void Reporter::show(const proto::Notice& notice) const {
    using enum proto::Notice::Level;
    if (notice.level == banner && level_ >= Level::info) {
        std::string text = notice.text;
        // A carriage return of its own could overwrite a line of ours.
        for (auto at = text.find("\r\n"); at != std::string::npos; at = text.find("\r\n", at)) {
            text.erase(at, 1);
        }
        print_error(proto::printable(text, "\n\t"));
    } else if (notice.level == progress) {
        if (level_ >= fatal && !file_ && ::isatty(STDERR_FILENO) != 0) {
            write_line("broker: " + notice.text);
        }
    } else if (notice.level == debug && verbosity() > 0) {
        write_line("debug1: " + notice.text);
    } else if (notice.level < banner &&
               level_ >= (notice.level == proto::Notice::Level::error ? Level::error : Level::info)) {
        write_line(notice.text);
    }
}

void Reporter::failure(std::string_view text) const {
    if (level_ >= fatal) {
        write_line(proto::cat("broker: ", text));
    }
}

} // namespace client
