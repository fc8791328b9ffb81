#include "broker/auth/agent.hpp"

#include "broker/async/network.hpp"
#include "broker/auth/agent_reply.hpp"

namespace broker {
namespace {

// The numbers are those of the SSH agent protocol.
constexpr std::uint8_t success = 6;
constexpr std::uint8_t request_identities = 11;
constexpr std::uint8_t sign_request = 13;
constexpr std::uint8_t add_identity = 17;
constexpr std::uint8_t add_constrained_identity = 25;
constexpr std::uint8_t extension = 27;
constexpr std::uint8_t constrain_lifetime = 1;
constexpr std::uint8_t constrain_confirm = 2;
constexpr std::uint32_t rsa_sha2_256 = 2;
constexpr std::uint32_t rsa_sha2_512 = 4;

constexpr std::size_t max_reply_bytes = 256 << 10;

Task<std::unique_ptr<Stream>> connect(std::string socket) {
    const proto::Socket place{.path = std::move(socket)};
    const DialOptions options;
    proto::Fd connected = co_await connect_to(place, options);
    co_return std::make_unique<Stream>(co_await boost::asio::this_coro::executor, std::move(connected),
                                       max_reply_bytes + 4);
}

Task<std::string> next_reply(Stream& stream, Duration timeout) {
    Condition changed;
    stream.on_change(changed.waker());
    for (const Time deadline = Clock::now() + timeout; true;) {
        proto::Reader in(stream.input());
        const std::size_t size = stream.input().size() >= 4 ? in.u32() : max_reply_bytes;
        if (size > max_reply_bytes) {
            proto::fail("the agent's reply is over the limit of ", max_reply_bytes, " bytes");
        }
        if (in.rest().size() >= size) {
            std::string reply(in.take(size));
            stream.consume(4 + size);
            co_return reply;
        }
        if (stream.ended() || Clock::now() >= deadline) {
            proto::fail("the agent did not answer");
        }
        co_await changed.wait(deadline);
    }
}

Task<std::string> exchange(Stream& stream, const std::string& request, Duration timeout) {
    stream.write(proto::Writer().string(request).bytes());
    return next_reply(stream, timeout);
}

} // namespace

Task<proto::Strings> agent_keys(std::string socket, const Negotiated& session) {
    const std::string request = proto::Writer().u8(request_identities).bytes();
    const auto agent = co_await connect(socket);
    co_await bind_agent(*agent, session, AgentUse::login);
    co_return parse_agent_keys(co_await exchange(*agent, request, 30s));
}

Task<> bind_agent(Stream& agent, const Negotiated& session, AgentUse use) {
    proto::Writer request;
    request.u8(extension)
        .string("session-bind@openssh.com")
        .string(session.host_key)
        .string(session.session_id);
    request.string(session.session_signature).boolean(use == AgentUse::forwarding);
    // An agent that does not know the extension refuses it, and has no such keys either.
    co_await exchange(agent, request.bytes(), 30s);
}

Task<std::string> agent_sign(std::string socket, const Negotiated& session, std::string key,
                             std::string algorithm, std::string data) {
    const std::uint32_t flags = algorithm == "rsa-sha2-512"   ? rsa_sha2_512
                                : algorithm == "rsa-sha2-256" ? rsa_sha2_256
                                                              : 0;
    const std::string request = proto::Writer().u8(sign_request).string(key).string(data).u32(flags).bytes();
    const auto agent = co_await connect(socket);
    co_await bind_agent(*agent, session, AgentUse::login);
    co_return parse_agent_signature(co_await exchange(*agent, request, 2min));
}

Task<> agent_add(std::string socket, ExportedKey key, proto::AgentAddition terms) {
    proto::Writer constraints;
    if (terms.lifetime > 0s) {
        constraints.u8(constrain_lifetime).u32(static_cast<std::size_t>(terms.lifetime.count()));
    }
    if (terms.mode == proto::AgentAddition::Mode::confirm_each_use) {
        constraints.u8(constrain_confirm);
    }
    const std::string tail = proto::Writer().string(key.comment).raw(constraints.bytes()).bytes();
    const std::uint8_t kind = constraints.bytes().empty() ? add_identity : add_constrained_identity;
    const std::string head = proto::Writer().u32(1 + key.fields.view().size() + tail.size()).u8(kind).bytes();

    const proto::Socket place{.path = std::move(socket)};
    const DialOptions options;
    proto::Fd connected = co_await connect_to(place, options);
    // Past the stream's buffer, which is not wiped. A new socket has room for any key.
    for (const std::string_view part : {std::string_view(head), key.fields.view(), std::string_view(tail)}) {
        if (::write(connected.get(), part.data(), part.size()) != std::ssize(part)) {
            proto::fail_errno("cannot write to the agent");
        }
    }
    Stream agent(co_await boost::asio::this_coro::executor, std::move(connected), max_reply_bytes + 4);
    const std::string reply = co_await next_reply(agent, 30s);
    if (proto::Reader(reply).u8() != success) {
        proto::fail("the agent refused it");
    }
}

} // namespace broker
