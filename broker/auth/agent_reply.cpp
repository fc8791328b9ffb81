#include "broker/auth/agent_reply.hpp"

#include "proto/base/bytes.hpp"

namespace broker {
namespace {

// The numbers are those of the SSH agent protocol.
constexpr std::uint8_t identities_answer = 12;
constexpr std::uint8_t sign_response = 14;

} // namespace

proto::Strings parse_agent_keys(std::string_view reply) {
    proto::Reader in(reply);
    if (in.u8() != identities_answer) {
        proto::fail("the agent refused to list its keys");
    }
    proto::Strings keys;
    for (std::uint32_t left = in.u32(); left > 0; --left) {
        keys.emplace_back(in.string());
        in.string();
    }
    return keys;
}

std::string parse_agent_signature(std::string_view reply) {
    proto::Reader in(reply);
    if (in.u8() != sign_response) {
        proto::fail("the agent refused to sign");
    }
    return std::string(in.string());
}

} // namespace broker
