#pragma once

#include "broker/login/attendant.hpp"
#include "broker/login/directory.hpp"
#include "broker/ssh/connection.hpp"
#include "broker/system/child.hpp"

namespace broker {

/// Callers by the token under which a ProxyCommand may put questions to them.
using PromptRelay = Directory<Attendant>;

/// A running ProxyCommand, in the caller's environment and directory. It has no terminal, so its
/// SSH_ASKPASS is `broker-askpass`, which relays a question to `attendant`. Its stderr goes there too.
/// Both last only while someone else holds `attendant`; after that, stderr goes to the log.
class ProxyCommand {
public:
    ProxyCommand(const Lane& lane, const proto::Target& target, const std::shared_ptr<Attendant>& attendant,
                 PromptRelay& relay);

    Connection::Ends take_ends() { return std::move(ends_); }

private:
    void pass_on_errors();

    std::weak_ptr<Attendant> attendant_;
    Connection::Ends ends_;
    std::unique_ptr<Stream> errors_;
    std::unique_ptr<Child> child_;
};

} // namespace broker
