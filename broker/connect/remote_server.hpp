#pragma once

#include "broker/auth/rejections.hpp"
#include "broker/connect/login_slots.hpp"

namespace broker {

/// What all the routes to one sshd share. They share its executor too.
struct RemoteServer {
    explicit RemoteServer(Executor own_executor) : executor(std::move(own_executor)) {}

    const Executor executor;
    Rejections rejections;
    LoginSlots login_slots;
};

} // namespace broker
