#pragma once

#include "proto/base/text.hpp"

/// What ssh-agent answers, without the length in front. Both fail on a refusal, and on a reply cut short.
namespace broker {

proto::Strings parse_agent_keys(std::string_view reply);
std::string parse_agent_signature(std::string_view reply);

} // namespace broker
