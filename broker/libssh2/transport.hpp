#pragma once

#include "proto/target.hpp"

#include <functional>
#include <memory>

/// This folder is the only one that includes libssh2 or sees its return codes.
namespace broker {

/// Call once, before any thread starts.
void start_libssh2();

/// What a handshake agreed on.
struct Negotiated {
    std::string server_version;
    std::string key_exchange;
    std::string host_key_algorithm;
    std::string host_key;   ///< the blob
    proto::Strings ciphers; ///< one for each direction
    proto::Strings macs;    ///< none for a cipher that has its own
    std::string session_id;
    std::string session_signature; ///< by the host key
};

/// SSH's transport layer (RFC 4253), without I/O: it pulls and pushes bytes through a ByteIo.
/// A method that fails leaves it fit only to be destroyed.
class Transport {
public:
    struct ByteIo {
        /// Copies out what has arrived, up to the size given.
        std::function<std::size_t(char*, std::size_t)> read;
        /// Takes every byte.
        std::function<void(std::string_view)> write;
    };

    /// Fails with Cause::needs_openssh if it has none of some kind of algorithm.
    Transport(ByteIo io, const proto::Algorithms& offer);
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    ~Transport();

    /// Goes as far as the input allows. Gives the result once the server is ready for authentication.
    std::optional<Negotiated> handshake();

    /// Passes each message that has arrived to `deliver`, which may send.
    void receive(const std::function<void(std::string_view)>& deliver);

    /// Sends `head` and `body` as one message. False, with nothing sent, during a rekey.
    [[nodiscard]] bool send(std::string_view head, std::string_view body);

    /// Whether the server has introduced itself.
    [[nodiscard]] bool greeted() const;

    /// Whether the server has ended the connection with a message of its own.
    [[nodiscard]] bool dismissed() const;

    /// What the server accepts from user keys. Empty if it has not said.
    [[nodiscard]] proto::Strings signature_algorithms() const;

    /// The longest message that send() takes.
    static constexpr std::size_t max_message_bytes = (256 << 10) - 256;

private:
    struct Session;
    std::unique_ptr<Session> session_;
};

} // namespace broker
