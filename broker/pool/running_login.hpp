#pragma once

#include "broker/async/job.hpp"
#include "broker/auth/prompter.hpp"

namespace broker {

/// Stands between a login and its caller, and notes how long a question has been open. Usable from any
/// executor.
class WatchedPrompter : public ForwardingPrompter {
public:
    /// Unless it `may_prompt`, it behaves as if nobody were there, and passes on no warning about that.
    WatchedPrompter(std::shared_ptr<Prompter> caller, bool may_prompt)
        : ForwardingPrompter(std::move(caller)), may_prompt_(may_prompt) {}

    Task<std::optional<Secret>> ask(proto::Prompt prompt) override {
        if (!may_prompt_) {
            withheld_question_ = true;
            co_return std::nullopt;
        }
        asking_since_ = Clock::now();
        const AtExit answered([this] { asking_since_ = never; });
        co_return co_await ForwardingPrompter::ask(std::move(prompt));
    }

    void notify(proto::Notice notice) override {
        if (!withheld_question_ || notice.level == proto::Notice::Level::debug) {
            ForwardingPrompter::notify(std::move(notice));
        }
    }

    [[nodiscard]] Time asking_since() const { return asking_since_; }
    [[nodiscard]] bool withheld_question() const { return withheld_question_; }

private:
    const bool may_prompt_;
    std::atomic<Time> asking_since_{never};
    std::atomic<bool> withheld_question_ = false;
};

/// What a route must reach of a login that is under way.
struct RunningLogin {
    std::shared_ptr<WatchedPrompter> prompter;
    std::shared_ptr<JumpPrompter> jump_prompter;
    Job job;
};

} // namespace broker
