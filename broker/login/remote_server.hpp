#pragma once

#include "broker/async/task.hpp"
#include "broker/login/vault.hpp"

namespace broker {

/// What all the routes to one sshd share. They share its lane too.
struct RemoteServer {
    /// sshd starts dropping connections at ten that have not logged in (MaxStartups).
    static constexpr std::size_t max_handshakes = 6;

    explicit RemoteServer(Lane own_lane) : lane(std::move(own_lane)) {}

    const Lane lane;
    Rejections rejections;
    std::size_t handshakes = 0;
    Signal handshake_ended;
};

} // namespace broker
