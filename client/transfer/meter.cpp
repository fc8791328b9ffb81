#include "client/transfer/meter.hpp"

#include "client/system/io.hpp"

#include <cstdio>

namespace client::transfer {
namespace {

using namespace std::chrono_literals;
using Clock = Meter::Clock;

constexpr auto redraw_interval = 250ms;
constexpr auto stall_time = 5s;
constexpr std::size_t bar_columns = 20;
constexpr std::size_t min_name_columns = 16;
constexpr auto units = std::to_array<const char*>({"B", "KB", "MB", "GB", "TB", "PB"});

enum class Stage : std::uint8_t { running, over };

std::string amount(double bytes, int decimals) {
    std::size_t unit = 0;
    for (; bytes >= (decimals == 0 ? 10000 : 1000) && unit + 1 < units.size(); ++unit) {
        bytes /= 1024;
    }
    std::array<char, 32> text{};
    static_cast<void>(std::snprintf(text.data(), text.size(), "%*.*f%-2s", 4 + 2 * decimals, decimals, bytes,
                                    units.at(unit)));
    return text.data();
}

std::string clock_time(double time_seconds) {
    const auto seconds = static_cast<int>(std::min(time_seconds, 99 * 3600.0));
    const auto two = [](int number) { return proto::cat(number / 10, number % 10); };
    return proto::cat(seconds >= 3600 ? two(seconds / 3600) + ':' : "   ", two(seconds / 60 % 60), ':',
                      two(seconds % 60));
}

std::string figures(const Meter::File& file, double fraction, Stage stage) {
    const auto now = Clock::now();
    const double elapsed = std::max(std::chrono::duration<double>(now - file.began).count(), 1e-6);
    const auto bytes = static_cast<double>(file.position);
    const std::string time = stage == Stage::over               ? clock_time(elapsed) + "    "
                             : now - file.advanced > stall_time ? " - stalled -"
                             : file.position == 0               ? "   --:-- ETA"
                                                  : clock_time(elapsed * (1 - fraction) / fraction) + " ETA";
    const std::string percent = proto::cat(static_cast<int>(100 * fraction));
    return proto::cat(std::string(4 - percent.size(), ' '), percent, "% ", amount(bytes, 0), ' ',
                      amount(bytes / elapsed, 1), "/s ", time);
}

/// Cut or padded, counting each UTF-8 character as one column.
std::string fitted(std::string_view name, std::size_t columns) {
    std::string text;
    for (const char byte : proto::printable(name)) {
        if (const bool continues = (byte & 0xc0) == 0x80; !continues && columns-- == 0) {
            return text;
        }
        text += byte;
    }
    return text.append(columns, ' ');
}

std::string line(const Meter::File& file, Stage stage) {
    const double fraction =
        file.position >= file.size ? 1 : static_cast<double>(file.position) / static_cast<double>(file.size);
    std::string tail = figures(file, fraction, stage);
    const std::size_t columns = columns_of(STDOUT_FILENO) - 1;
    if (columns >= min_name_columns + bar_columns + 3 + tail.size()) {
        const auto filled = static_cast<std::size_t>(fraction * bar_columns);
        tail = proto::cat(" [", std::string(filled, '#'), std::string(bar_columns - filled, ' '), ']', tail);
    }
    return '\r' + fitted(file.name, columns - std::min(columns, tail.size())) + tail;
}

} // namespace

Meter::Meter(Mode mode) : enabled_(mode == Mode::on_terminal && ::isatty(STDOUT_FILENO) != 0) {}

/// A job in the background keeps quiet.
bool Meter::visible() const {
    return enabled_ && ::tcgetpgrp(STDOUT_FILENO) == ::getpgrp();
}

Meter::Entry Meter::begin(std::string name, std::uint64_t size) {
    return files_.insert(files_.end(), {std::move(name), size});
}

void Meter::end(Entry file) {
    if (visible()) {
        print(line(*file, Stage::over), '\n');
        drawn_ = false;
    }
    files_.erase(file);
}

int Meter::refresh() {
    if (!enabled_ || files_.empty()) {
        return -1;
    }
    if (const auto now = Clock::now(); now >= due_ && visible()) {
        print(line(files_.front(), Stage::running));
        drawn_ = true;
        due_ = now + redraw_interval;
    }
    return static_cast<int>(redraw_interval.count());
}

void Meter::clear() {
    if (std::exchange(drawn_, false)) {
        print('\r', std::string(columns_of(STDOUT_FILENO) - 1, ' '), '\r');
    }
}

} // namespace client::transfer
