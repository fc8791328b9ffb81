#pragma once

#include "proto/text.hpp"

namespace broker {

/// One line of a known_hosts file that is about the host in question.
struct KnownHost {
    enum class Marker : std::uint8_t { none, revoked, authority };
    Marker marker = Marker::none;
    std::string key;
    std::string where; ///< "file:line"
};

/// The lines for `name`, which is "host" or "[host]:port". Lines that make no sense are skipped, as in
/// OpenSSH.
std::vector<KnownHost> find_known_hosts(std::string_view contents, const std::string& path,
                                        const std::string& name);

enum class NameStyle : std::uint8_t { plain, hashed };

/// Adds a line, under a lock and in one write, and leaves the rest of the file as it was. Fails if it cannot.
void add_known_host(const std::string& path, const std::string& name, std::string_view key, NameStyle style);

} // namespace broker
