#pragma once

#include "client/link/conversation.hpp"

namespace client {

/// One host of a `broker run`.
struct FleetMember {
    std::string name;
    /// How to reach it, in a request without a command. It may fail, which counts against this host alone.
    std::function<proto::Run()> request;
    Conversation::Asker asker = [](const proto::Prompt&) { return std::nullopt; };
};

/// The held hosts that a pattern selects, in order of name. Fails if there is none, or if one name could
/// mean two of them.
std::vector<FleetMember> select_held(const proto::Status& status, const std::string& pattern);

} // namespace client
