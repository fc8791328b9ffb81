#include "client/mux/protocol.hpp"

#include "proto/base/os.hpp"
#include "proto/frame.hpp"

#include <sys/socket.h>

namespace client::mux {
namespace {

constexpr std::uint32_t version = 4;
constexpr std::string_view our_domain = "@ssh-broker";

bool receive_exactly(int socket, std::string& buffer) {
    return buffer.empty() || ::recv(socket, buffer.data(), buffer.size(), MSG_WAITALL) == std::ssize(buffer);
}

} // namespace

std::string extension() {
    return proto::cat("claim-", proto::protocol_version, our_domain);
}

bool send(int socket, const std::string& message) {
    const std::string packet = proto::Writer().string(message).bytes();
    return ::send(socket, packet.data(), packet.size(), MSG_NOSIGNAL) == std::ssize(packet);
}

bool send_hello(int socket, std::string_view extension_value) {
    return send(socket,
                proto::Writer().u32(hello).u32(version).string(extension()).string(extension_value).bytes());
}

std::optional<std::string> receive(int socket) {
    std::string length(4, '\0');
    if (!receive_exactly(socket, length) || proto::Reader(length).u32() > proto::max_frame_bytes) {
        return std::nullopt;
    }
    std::string message(proto::Reader(length).u32(), '\0');
    return receive_exactly(socket, message) ? std::optional(message) : std::nullopt;
}

std::optional<std::string> read_hello(std::string_view message) {
    proto::Reader in(message);
    if (in.u32() != hello || in.u32() != version) {
        proto::fail(proto::Cause::malformed, "not a hello of the mux protocol");
    }
    while (!in.done()) {
        const bool ours = in.string() == extension();
        if (const auto value = in.string(); ours) {
            return std::string(value);
        }
    }
    return std::nullopt;
}

bool is_other_release(std::string_view message) {
    return !read_hello(message) && proto::contains(message, our_domain);
}

SessionRequest read_session(proto::Reader& in) {
    using Kind = proto::Run::Kind;
    in.string(); // reserved
    const bool wants_terminal = in.u32() != 0;
    const bool wants_x11 = in.u32() != 0;
    const bool wants_agent = in.u32() != 0;
    const bool is_subsystem = in.u32() != 0;
    in.u32(); // the escape character
    const std::string terminal_name(in.string());
    proto::Run run{.command = std::string(in.string())};
    run.kind = is_subsystem ? Kind::subsystem : run.command.empty() ? Kind::shell : Kind::command;
    if (wants_terminal) {
        run.terminal = {.name = terminal_name};
    }
    while (!in.done()) {
        run.variables.emplace_back(in.string());
    }
    return {run, wants_x11 || wants_agent};
}

proto::Fd receive_descriptor(int socket) {
    proto::Fd received = proto::os::receive_descriptor(socket);
    if (!received) {
        proto::fail(proto::Cause::malformed, "a descriptor is missing");
    }
    return received;
}

void set_timeout(int socket, std::chrono::seconds timeout) {
    const timeval limit{timeout.count(), 0};
    ::setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    ::setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

} // namespace client::mux
