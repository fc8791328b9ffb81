#pragma once

#include "broker/async/task.hpp"
#include "broker/crypto/crypto.hpp"
#include "broker/log/audit.hpp"
#include "proto/messages.hpp"

namespace broker {

/// Whoever a login is made for. Usable from any executor.
class Prompter {
public:
    virtual ~Prompter() = default;

    /// Nothing if nobody can answer.
    virtual Task<std::optional<Secret>> ask(proto::Prompt prompt) = 0;
    virtual void notify(proto::Notice notice) = 0;
    /// The result has an error if there is no client to do it.
    virtual Task<proto::LocalResult> perform(proto::LocalOperation operation) = 0;

    [[nodiscard]] virtual const audit::Origin& origin() const = 0;

    /// See proto::Target.
    [[nodiscard]] virtual bool brings_password() const { return false; }

    void tell(proto::Notice::Level level, std::string text) { notify({level, std::move(text)}); }

    template <class... Parts>
    void debug(const Parts&... parts) {
        report(proto::LoginStage::none, parts...);
    }

    /// A debug notice that `broker doctor` can place.
    template <class... Parts>
    void report(proto::LoginStage stage, const Parts&... parts) {
        notify({proto::Notice::Level::debug, proto::cat(parts...), stage});
    }
};

/// For logins that must ask no person. A client, while it is there, still does what needs none.
class NoPrompter : public Prompter {
public:
    explicit NoPrompter(std::weak_ptr<Prompter> client = {}) : client_(std::move(client)) {
        if (const auto present = client_.lock()) {
            origin_ = present->origin();
        }
    }

    [[nodiscard]] const audit::Origin& origin() const override { return origin_; }

    Task<std::optional<Secret>> ask(proto::Prompt /*prompt*/) override { co_return std::nullopt; }
    void notify(proto::Notice /*notice*/) override {}

    Task<proto::LocalResult> perform(proto::LocalOperation operation) override {
        proto::LocalResult result{"no caller is there to do it"};
        if (const auto client = client_.lock()) {
            result = co_await client->perform(std::move(operation));
        }
        co_return result;
    }

private:
    std::weak_ptr<Prompter> client_;
    audit::Origin origin_;
};

/// Passes everything on to another prompter. A subclass steps in where it has to.
class ForwardingPrompter : public Prompter {
public:
    explicit ForwardingPrompter(std::shared_ptr<Prompter> next) : next_(std::move(next)) {}

    Task<std::optional<Secret>> ask(proto::Prompt prompt) override { return next_->ask(std::move(prompt)); }
    void notify(proto::Notice notice) override { next_->notify(std::move(notice)); }

    Task<proto::LocalResult> perform(proto::LocalOperation operation) override {
        return next_->perform(std::move(operation));
    }

    [[nodiscard]] const audit::Origin& origin() const override { return next_->origin(); }
    [[nodiscard]] bool brings_password() const override { return next_->brings_password(); }

private:
    const std::shared_ptr<Prompter> next_;
};

/// Marks the questions of a jump host or a ProxyCommand, so that the target's password does not answer them.
class JumpPrompter : public ForwardingPrompter {
public:
    using ForwardingPrompter::ForwardingPrompter;

    Task<std::optional<Secret>> ask(proto::Prompt prompt) override {
        prompt.for_jump_host = true;
        asked_secret_ = asked_secret_ || prompt.kind != proto::Prompt::Kind::confirmation;
        ++pending_;
        const AtExit answered([this] {
            last_answer_ = Clock::now();
            --pending_;
        });
        co_return co_await ForwardingPrompter::ask(std::move(prompt));
    }

    [[nodiscard]] bool brings_password() const override { return false; }
    [[nodiscard]] bool asked_secret() const { return asked_secret_; }

    /// When a person last held things up, which no deadline should count.
    [[nodiscard]] Time last_busy() const { return pending_ > 0 ? Clock::now() : last_answer_.load(); }

private:
    std::atomic<bool> asked_secret_ = false;
    std::atomic<int> pending_ = 0;
    std::atomic<Time> last_answer_{Time()};
};

} // namespace broker
