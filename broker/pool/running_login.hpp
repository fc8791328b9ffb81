#pragma once

#include "broker/async/job.hpp"
#include "broker/auth/prompter.hpp"

namespace broker {

/// Stands between a login and its caller, and notes how long a question has been open. Usable from any
/// executor.
class WatchedPrompter : public Prompter {
public:
    /// Unless it `may_prompt`, it behaves as if nobody were there, and passes on no warning about that.
    WatchedPrompter(std::shared_ptr<Prompter> caller, bool may_prompt)
        : caller_(std::move(caller)), may_prompt_(may_prompt) {}

    Task<std::optional<Secret>> ask(proto::Prompt prompt) override {
        if (!may_prompt_) {
            withheld_question_ = true;
            co_return std::nullopt;
        }
        asking_since_ = Clock::now();
        const AtExit answered([this] { asking_since_ = never; });
        co_return co_await caller_->ask(std::move(prompt));
    }

    void notify(proto::Notice notice) override {
        if (!withheld_question_ || notice.level == proto::Notice::Level::debug) {
            caller_->notify(std::move(notice));
        }
    }

    Task<proto::LocalResult> perform(proto::LocalOperation operation) override {
        return caller_->perform(std::move(operation));
    }

    [[nodiscard]] const audit::Origin& origin() const override { return caller_->origin(); }
    [[nodiscard]] bool brings_password() const override { return caller_->brings_password(); }
    [[nodiscard]] Time asking_since() const { return asking_since_; }
    [[nodiscard]] bool withheld_question() const { return withheld_question_; }

private:
    const std::shared_ptr<Prompter> caller_;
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
