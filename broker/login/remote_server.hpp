#pragma once

#include "broker/login/login_slots.hpp"
#include "broker/login/vault.hpp"

namespace broker {

/// What all the routes to one sshd share. They share its lane too.
struct RemoteServer {
    explicit RemoteServer(Lane own_lane) : lane(std::move(own_lane)) {}

    const Lane lane;
    Rejections rejections;
    LoginSlots login_slots;
};

} // namespace broker
