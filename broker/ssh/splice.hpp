#pragma once

#include "broker/async/stream.hpp"
#include "broker/ssh/channel.hpp"

namespace broker {

/// Told how many bytes went into the channel, and how many came out.
using SpliceMeter = std::function<void(std::size_t, std::size_t)>;

/// Carries bytes both ways between an open channel and a socket, half-closes included, until neither has
/// more to say.
Task<> splice(Channel& channel, Stream& socket, const SpliceMeter& meter);

/// One step of that: moves what can be moved now, and passes on the channel's end but not the socket's.
void move_bytes(Channel& channel, Stream& socket, const SpliceMeter& meter);

/// Moves a channel's stderr into `errors`, if given, up to a limit, and reopens the window for it.
void collect_errors(Channel& channel, std::string* errors);

/// Waits for the server's answer to an open. False if the deadline came first.
Task<bool> await_open(Channel& channel, Time deadline = never);

} // namespace broker
