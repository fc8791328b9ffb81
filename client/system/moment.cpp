#include "client/system/moment.hpp"

#include "proto/base/failure.hpp"

#include <ctime>

namespace client {
namespace {

using std::chrono::system_clock;
using namespace std::chrono_literals;

Moment now() {
    return std::chrono::floor<std::chrono::seconds>(system_clock::now());
}

std::string format_as(const char* format, Moment moment) {
    const std::time_t seconds = system_clock::to_time_t(moment);
    std::tm parts{};
    std::array<char, 32> text{};
    return {text.data(), std::strftime(text.data(), text.size(), format, ::localtime_r(&seconds, &parts))};
}

std::string date_of(Moment moment) {
    return format_as("%F", moment);
}

/// Noon is on the right date whatever a change of the clocks has done.
std::string yesterday() {
    return date_of(parse_date(date_of(now()) + " 12:00").value_or(now()) - 24h);
}

std::optional<Moment> parse_moment(const std::string& text) {
    if (text == "today" || text == "yesterday") {
        return parse_date(text == "today" ? date_of(now()) : yesterday());
    }
    // A bare number could as well be meant as a year, or as hours.
    if (const auto duration = proto::parse_duration(text); duration && !proto::parse_number(text)) {
        return now() - *duration;
    }
    if (const auto today = parse_date(date_of(now()) + ' ' + text)) {
        return *today <= now() ? today : parse_date(yesterday() + ' ' + text);
    }
    return parse_date(text);
}

} // namespace

std::optional<Moment> parse_date(std::string_view text) {
    std::string lowered = proto::lower(text);
    const bool is_utc = lowered.ends_with('z');
    lowered.resize(std::min(lowered.find('.'), lowered.size() - (is_utc ? 1 : 0)));
    std::ranges::replace(lowered, 't', ' ');
    for (const char* format : {"%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
        std::tm parts{};
        parts.tm_isdst = -1;
        if (const char* end = ::strptime(lowered.c_str(), format, &parts); end != nullptr && *end == '\0') {
            const int day = parts.tm_mday;
            const Moment moment{std::chrono::seconds(is_utc ? ::timegm(&parts) : std::mktime(&parts))};
            return parts.tm_mday == day ? std::optional(moment) : std::nullopt;
        }
    }
    return std::nullopt;
}

Moment parse_since(const std::string& text) {
    const auto moment = text.empty() ? Moment() : parse_moment(proto::lower(proto::trim(text)));
    if (!moment) {
        proto::fail("--since takes a duration such as 2h, today, yesterday, 18:30 or 2026-03-01, not ", text);
    }
    return *moment;
}

std::string format_moment(Moment moment) {
    return format_as("%F %T", moment);
}

} // namespace client
