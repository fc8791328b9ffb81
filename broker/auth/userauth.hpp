#pragma once

#include "broker/auth/prompter.hpp"
#include "broker/ssh/connection.hpp"

namespace broker {

/// The conversation of RFC 4252, which every method shares.
class Userauth {
public:
    enum class Outcome : std::uint8_t { success, partial, failure, more };

    /// All three must outlive it.
    Userauth(Connection& connection, const proto::Host& host, Prompter& prompter)
        : connection_(connection), host_(host), prompter_(prompter) {}

    /// A request up to where its method's own fields begin.
    [[nodiscard]] proto::Writer request(std::string_view method) const;

    /// Sends a message and waits for the server's reply, showing any banner on the way.
    /// After Outcome::more, the method's own reply is in details().
    Task<Outcome> exchange(std::string_view head, std::string_view body = {}, Duration timeout = 2min);
    [[nodiscard]] proto::Reader details() const { return proto::Reader(std::string_view(reply_).substr(1)); }

    /// The same, for a method that has several kinds of reply.
    Task<Outcome> await_reply(Duration timeout = 2min);
    [[nodiscard]] Message reply_number() const { return static_cast<Message>(reply_.front()); }

    /// What the server last said can continue.
    [[nodiscard]] const proto::Strings& methods() const { return methods_; }
    [[nodiscard]] bool offers(std::string_view method) const { return proto::has(methods_, method); }

    /// Nothing if nobody can answer, or the caller is in batch mode.
    Task<std::optional<Secret>> ask(proto::Prompt::Kind kind, std::string text, bool repeated = false);

    /// Keeps a reason for the one-line error, in case the login fails.
    void note(const std::string& problem);
    [[nodiscard]] const proto::Strings& problems() const { return problems_; }

    [[nodiscard]] Connection& connection() const { return connection_; }
    [[nodiscard]] const proto::Host& host() const { return host_; }
    [[nodiscard]] Prompter& prompter() const { return prompter_; }

private:
    Connection& connection_;
    const proto::Host& host_;
    Prompter& prompter_;
    proto::Strings methods_;
    proto::Strings problems_;
    std::string reply_;
};

} // namespace broker
