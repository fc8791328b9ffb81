#pragma once

#include "broker/async/child.hpp"
#include "broker/async/weak_registry.hpp"
#include "broker/auth/prompter.hpp"
#include "broker/ssh/connection.hpp"

namespace broker {

/// Callers by the token under which a ProxyCommand may put questions to them.
using PromptRelay = WeakRegistry<Prompter>;

/// A running ProxyCommand, in the caller's environment and directory. It has no terminal, so its
/// SSH_ASKPASS is `broker-askpass`, which relays a question to `prompter`. Its stderr goes there too.
/// Both last only while someone else holds `prompter`; after that, stderr goes to the log.
class ProxyCommand {
public:
    ProxyCommand(const Executor& executor, const proto::Target& target,
                 const std::shared_ptr<Prompter>& prompter, PromptRelay& relay);

    /// Under ProxyUseFdpass, nothing if the deadline comes before the socket.
    Task<std::optional<Connection::Ends>> take_ends(Time deadline);

    /// What it began by writing to stderr.
    [[nodiscard]] const proto::Strings& first_lines() const { return first_lines_; }

private:
    void pass_on_errors();

    std::weak_ptr<Prompter> prompter_;
    bool passes_socket_;
    proto::Strings first_lines_;
    Connection::Ends ends_;
    std::unique_ptr<Stream> errors_;
    std::unique_ptr<Child> child_;
};

} // namespace broker
