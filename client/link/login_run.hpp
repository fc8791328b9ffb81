#pragma once

#include "client/link/answerer.hpp"
#include "client/link/conversation.hpp"

namespace client {

/// The logins of one `broker login`, with their progress and exit status.
class LoginRun {
public:
    LoginRun(std::chrono::seconds hold, std::optional<std::chrono::seconds> expires, Answerer& answerer)
        : hold_(hold), expires_(expires), answerer_(answerer) {}

    /// Says that so many more results will come.
    void expect(std::size_t count) { total_ += count; }

    /// Gives the line that says so.
    [[nodiscard]] std::string log_in(const proto::Target& target, const Reporter& reporter,
                                     const Conversation::Asker& asker) const;

    /// Puts a question to the person, or gives the password that all hosts share.
    std::optional<std::string> ask(const proto::Prompt& prompt, const Reporter& reporter) {
        return answerer_.answer(prompt, reporter);
    }

    /// Makes a login that may ask, and reports it. Does nothing once the shared password has been rejected.
    void attend(const std::function<std::string()>& login);

    void report_success(const std::string& line);
    void report_failure(const std::string& reason);

    [[nodiscard]] bool stopped() const { return stopped_; }
    [[nodiscard]] int status() const { return status_; }

private:
    std::string progress();

    std::chrono::seconds hold_;
    std::optional<std::chrono::seconds> expires_;
    Answerer& answerer_;
    std::size_t total_ = 0;
    std::size_t done_ = 0;
    int status_ = 0;
    bool stopped_ = false;
};

/// Without a hint to run `broker login`, which is no use here.
std::string explain_login_failure(const proto::Failure& failure);

} // namespace client
