#pragma once

#include <chrono>
#include <optional>
#include <string>

/// Points in time, as people and our logs write them.
namespace client {

using Moment = std::chrono::sys_seconds;

constexpr const char* since_help = "only from then on: a duration such as 2h, today, yesterday, 18:30, "
                                   "2026-03-01 or '2026-03-01 18:30'";

/// A date, with or without a time of day. It is local time unless it ends in `Z`.
std::optional<Moment> parse_date(std::string_view text);

/// The value of `--since`, or the earliest moment if it is empty. Fails if it is none of `since_help`.
Moment parse_since(const std::string& text);

/// "2026-03-01 18:30:05", in local time.
std::string format_moment(Moment moment);

} // namespace client
