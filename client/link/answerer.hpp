#pragma once

#include "client/link/reporter.hpp"

namespace client {

/// Answers the prompts of one `broker login`, with one password for all hosts if asked to.
class Answerer {
public:
    explicit Answerer(bool shares) : shares_(shares) {}
    Answerer(const Answerer&) = delete;
    Answerer& operator=(const Answerer&) = delete;
    ~Answerer() { proto::wipe(password_); }

    void read_from_stdin();
    std::optional<std::string> answer(const proto::Prompt& prompt, const Reporter& reporter);

    [[nodiscard]] bool has_password() const { return has_password_; }

    /// Whether the shared password was given since the last call.
    bool take_gave_shared() { return std::exchange(gave_shared_, false); }

private:
    std::string password_;
    bool shares_;
    bool has_password_ = false;
    bool gave_shared_ = false;
};

} // namespace client
