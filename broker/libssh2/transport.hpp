#pragma once

#include "broker/libssh2/hybrid_exchange.hpp"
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

/// How much the present keys have been used, in the busier direction.
struct KeyUsage {
    std::uint64_t exchanges = 0; ///< so far on this connection
    std::uint64_t bytes = 0;
    std::uint64_t packets = 0;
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
        /// Without it, slow work is done on the spot.
        HybridExchange::Offload offload;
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

    /// The value of one of the server's extensions (RFC 8308), if it has sent that.
    [[nodiscard]] std::optional<std::string> extension(std::string_view name) const;

    enum class Direction : std::uint8_t { out, in };
    [[nodiscard]] bool compresses(Direction direction) const;
    /// For the key exchanges to come. The server may decline.
    void offer_compression(bool out, bool in);

    /// Asks for new keys. Until the server has agreed to them, send() takes nothing.
    void start_rekey();
    [[nodiscard]] bool is_rekeying() const;
    [[nodiscard]] KeyUsage key_usage() const;

    /// The longest message that send() takes.
    static constexpr std::size_t max_message_bytes = (256 << 10) - 256;

private:
    struct Session;
    std::unique_ptr<Session> session_;
};

} // namespace broker
