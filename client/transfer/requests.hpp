#pragma once

#include "client/transfer/future.hpp"
#include "proto/base/bytes.hpp"

#include <functional>
#include <map>

namespace client::transfer {

/// SFTP version 3 (draft-ietf-secsh-filexfer-02, section 3).
enum class Packet : std::uint8_t {
    init = 1,
    version = 2,
    open = 3,
    close = 4,
    read = 5,
    write = 6,
    lstat = 7,
    setstat = 9,
    fsetstat = 10,
    opendir = 11,
    readdir = 12,
    remove = 13,
    mkdir = 14,
    realpath = 16,
    stat = 17,
    status = 101,
    handle = 102,
    data = 103,
    name = 104,
    attrs = 105,
    extended = 200,
    extended_reply = 201,
};

struct Reply {
    Packet type{};
    std::string body; ///< after the id
};

/// Frames SFTP requests, and matches replies to them in whatever order they come.
class Requests {
public:
    /// `send` queues bytes for the server.
    explicit Requests(std::function<void(std::string)> send) : send_(std::move(send)) {}

    /// The first request. The reply's body is the server's extensions.
    Future<Reply> greet();

    /// `data` follows `fields` without being copied into them.
    Future<Reply> send(Packet type, const proto::Writer& fields, std::string data = "");

    /// Takes the server's bytes, and runs whatever waited for them. Fails if they break the protocol.
    void receive(std::string_view bytes);

    /// Fails every request, present and future. Safe to call twice.
    void abandon(const std::exception_ptr& failure);

private:
    void begin_reply();
    void finish_reply();

    std::function<void(std::string)> send_;
    std::map<std::uint32_t, Future<Reply>::Promise> waiting_;
    std::uint32_t next_id_ = 0;
    std::exception_ptr failure_;

    std::string header_;
    Reply reply_;
    std::uint32_t reply_id_ = 0;
    std::size_t missing_bytes_ = 0;
};

} // namespace client::transfer
