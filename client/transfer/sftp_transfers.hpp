#pragma once

#include "client/transfer/engine.hpp"
#include "client/transfer/local_store.hpp"
#include "client/transfer/sftp_command.hpp"

namespace client::sftp {

/// sftp's `get` and `put` on one server. Each says whether it succeeded, and fails if the session does.
class Transfers {
public:
    Transfers(transfer::Engine& engine, const proto::Address& address, transfer::Console& console);

    bool get(const Command& command);
    bool put(const Command& command);

    /// The remote working directory. Waits for the server's first answers, if nothing else has.
    const std::string& directory();

private:
    transfer::Engine& engine_;
    transfer::Console& console_;
    transfer::LocalStore local_;
    transfer::RemoteStore& remote_;
    transfer::Future<transfer::Result<std::string>> asked_directory_;
    std::optional<std::string> directory_;
};

} // namespace client::sftp
