#pragma once

#include "proto/messages.hpp"

/// Small kinds of value that several of ssh's keywords share.
namespace client {

/// A port's number, or its name in /etc/services.
std::optional<std::uint16_t> parse_service(const std::string& text);

/// `host:port` of PermitRemoteOpen. Port 0 stands for `*`. Fails if it is not that.
proto::Socket parse_permitted_place(const std::string& text);

/// Replaces each `${NAME}`. Fails if one is not set.
std::string expand_variables(std::string_view text);

} // namespace client
