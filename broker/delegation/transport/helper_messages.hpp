#pragma once

#include "proto/base/text.hpp"

/// What the daemon and the two ends of a copy (copy_helper/) say to each other. All that comes from an end is
/// hostile input. Nothing here does I/O.
namespace broker {

/// On the wire: the payload's size in four bytes, the kind in one, and the payload.
struct HelperMessage {
    enum class Kind : std::uint8_t {
        open = 1,     ///< to the source: a further user who may call, and the paths to be sent, between NULs
        opened,       ///< from it: the remote shell for rsync
        keys,         ///< to both: its own key and certificate, and the other's certificate, between NULs
        offer,        ///< from each, and on to the other: a LinkOffer
        dials_failed, ///< from either; the other may still get through
        linked,       ///< from both
        unlink,       ///< to the source: the copy will be carried. From it: why it cannot link.
        call,         ///< from the source: its remote shell's arguments, between NULs
        command,      ///< to the target: what to run, after which no messages go there
        go,           ///< to the source
        data,         ///< either way, in a carried copy
        data_end,     ///< from the source
        credit,       ///< either way: how much more data may be sent
        progress,     ///< from the source: the bytes so far, and the size of what it has to send
        exit,         ///< to the source: the target's status in one byte, and its errors
        gave_up,      ///< from either: no link came while it listened
        broken,       ///< from the source: why the link no longer works
    };
    static constexpr std::size_t header_bytes = 5;
    static constexpr std::size_t max_payload_bytes = 256 << 10;
    /// How much data each side may send before any credit.
    static constexpr std::size_t window_bytes = 4 << 20;

    Kind kind;
    std::string_view payload;

    /// The one that starts `input`, if it is complete. Fails if it is malformed or too large.
    static std::optional<HelperMessage> peek(std::string_view input);
    static std::string header(Kind kind, std::size_t payload_bytes);
    [[nodiscard]] std::size_t size() const { return header_bytes + payload.size(); }
};

/// A piece of one copy's stream, on the session that all of a source's copies share. An empty one starts
/// it, and the next empty one ends it.
struct CopyPiece {
    static constexpr std::size_t header_bytes = 8;

    std::uint32_t copy = 0;
    std::string_view bytes;

    /// As for HelperMessage.
    static std::optional<CopyPiece> peek(std::string_view input);
    [[nodiscard]] std::string header() const;
};

/// Where one end of a link listens.
struct LinkOffer {
    static constexpr std::size_t max_hosts = 12;

    std::uint16_t port = 0;
    proto::Strings hosts;

    /// `known` are the names by which the controller knows that host, and go first. Of the host's own, it
    /// keeps only addresses that can lead to another machine. Fails without a port above the privileged ones.
    static LinkOffer parse(std::string_view text, const proto::Strings& known);
    [[nodiscard]] std::string text() const;
};

/// The arguments in a `call`.
proto::Strings split_at_nuls(std::string_view text);

} // namespace broker
