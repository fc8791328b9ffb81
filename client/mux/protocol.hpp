#pragma once

#include "proto/base/fd.hpp"
#include "proto/messages.hpp"

/// The part of OpenSSH's PROTOCOL.mux that stock ssh needs to run a session through us.
namespace client::mux {

enum Type : std::uint32_t {
    hello = 0x00000001,
    new_session = 0x10000002,
    alive_check = 0x10000004,
    terminate = 0x10000005,
    stop_listening = 0x10000009,
    ok = 0x80000001,
    failure = 0x80000003,
    exit_message = 0x80000004,
    alive = 0x80000005,
    session_opened = 0x80000006,
};

/// The name of our extension of the hello. It differs between versions, as a Claim may.
std::string extension();

/// What broker-ssh puts in that extension, which OpenSSH skips: the host that the ControlPath
/// stands for. A helper's own hello has the claim in force, if there is one.
struct Claim {
    proto::Target target;
    std::optional<std::chrono::seconds> persist; ///< none for ever
    bool is_explicit = false;                    ///< `-M`, and not ControlMaster=auto
    bool is_release = false;                     ///< the helper is to leave
    proto::Forwards forwards;                    ///< the master's own

    static auto fields(auto& self) {
        return std::tie(self.target, self.persist, self.is_explicit, self.is_release, self.forwards);
    }
};

bool send(int socket, const std::string& message);
bool send_hello(int socket, std::string_view extension_value);

/// The next message, reading no further, as descriptors may follow. Nothing at the end or after a timeout.
std::optional<std::string> receive(int socket);

/// Our extension's value in a hello, if it has one. Fails if the message is no hello.
std::optional<std::string> read_hello(std::string_view message);

/// Whether a hello comes from a program of ours that has another version of the protocol.
bool is_other_release(std::string_view message);

struct SessionRequest {
    proto::Run run; ///< without a target; of its terminal, only the name
    bool wants_forwarding = false;
};

/// The rest of a new_session message, after its id.
SessionRequest read_session(proto::Reader& in);

proto::Fd receive_descriptor(int socket);

/// Bounds every later read and write.
void set_timeout(int socket, std::chrono::seconds timeout);

} // namespace client::mux
