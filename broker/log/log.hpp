#pragma once

#include "proto/base/text.hpp"

/// The daemon's log. Every line is made printable first. Secrets and command lines never go here.
namespace broker::log {

/// Starts a private, rotating file. A full disk loses lines and nothing else.
void open(const std::string& path);

enum class Level : std::uint8_t { info, warning };
void write(Level level, std::string_view text);

template <class... Parts>
void info(const Parts&... parts) {
    write(Level::info, proto::cat(parts...));
}

template <class... Parts>
void warning(const Parts&... parts) {
    write(Level::warning, proto::cat(parts...));
}

} // namespace broker::log
