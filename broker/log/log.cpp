#include "broker/log/log.hpp"

#include <fcntl.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

namespace broker::log {
namespace {

constexpr std::size_t file_bytes = 4 << 20;
constexpr std::size_t older_files = 2;
constexpr std::size_t max_line_bytes = 2048;

} // namespace

void open(const std::string& path) {
    spdlog::file_event_handlers handlers;
    handlers.after_open = [](const spdlog::filename_t&, std::FILE* file) {
        ::fchmod(::fileno(file), 0600);
        ::fcntl(::fileno(file), F_SETFD, FD_CLOEXEC);
    };
    try {
        spdlog::set_default_logger(
            spdlog::rotating_logger_mt("brokerd", path, file_bytes, older_files, false, handlers));
    } catch (const spdlog::spdlog_ex&) {
        spdlog::set_level(spdlog::level::off); // better no log than no daemon
    }
    spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
    spdlog::set_error_handler([](const std::string&) {});
    spdlog::flush_on(spdlog::level::info);
}

void write(Level level, std::string_view text) {
    spdlog::log(level == Level::info ? spdlog::level::info : spdlog::level::warn, "{}",
                proto::printable(text.substr(0, max_line_bytes)));
}

} // namespace broker::log
