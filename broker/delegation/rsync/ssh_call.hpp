#pragma once

#include "proto/base/pattern.hpp"

namespace broker {

/// What the ssh shim on a source was asked to do. It is hostile input, and of its options only the user and
/// the port are looked at.
struct SshCall {
    proto::Address address;
    std::string command;

    static SshCall parse(const proto::Strings& arguments);
};

} // namespace broker
