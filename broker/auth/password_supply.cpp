#include "broker/auth/password_supply.hpp"

#include "broker/auth/password_command.hpp"
#include "broker/hostkeys/public_key.hpp"

namespace broker {
namespace {

constexpr const char* held_back = "the password was rejected, and is not sent again for a minute";
constexpr const char* lost_remembered_advice =
    "the remembered password was rejected; if it includes a one-time code, "
    "set remember_password = false for this host in broker.toml";

} // namespace

Task<std::optional<Secret>> PasswordSupply::next(std::string prompt, std::string question,
                                                 PasswordSource last_source) {
    if (has_given_up_) {
        co_return std::nullopt;
    }
    std::optional<Secret> password;
    if (stored_allowed_) {
        password = co_await unless_rejected(secrets_.password(purpose(prompt)));
    }
    if (password) {
        userauth_.prompter().debug("Using the remembered password");
    }
    if (!password && stored_allowed_ && last_source >= PasswordSource::command && !command_.empty()) {
        password = co_await from_command();
    }
    if (!password && last_source == PasswordSource::person) {
        password = co_await from_person(question);
    }
    co_return password;
}

/// It runs once in a login.
Task<std::optional<Secret>> PasswordSupply::from_command() {
    std::optional<Secret> printed;
    try {
        const std::string command = std::exchange(command_, {});
        printed = co_await run_password_command(command, userauth_.host().endpoint);
        userauth_.prompter().debug("Using the password from password_command");
    } catch (const proto::Failure& failure) {
        userauth_.note(failure.what());
    }
    co_return co_await unless_rejected(printed);
}

/// A password that was just rejected is met with the next prompt, which is how sshpass learns of it.
Task<std::optional<Secret>> PasswordSupply::from_person(std::string question) {
    std::optional<Secret> password;
    while (!password && tries_left_ > 0) {
        const bool repeated = std::exchange(asked_before_, true);
        const auto typed = co_await userauth_.ask(proto::Prompt::Kind::password, question, repeated);
        tries_left_ = typed ? tries_left_ - 1 : 0;
        password = co_await unless_rejected(typed);
    }
    co_return password;
}

Task<std::optional<Secret>> PasswordSupply::unless_rejected(std::optional<Secret> password) {
    if (!password) {
        co_return std::nullopt;
    }
    found_any_ = true;
    const bool was_rejected = co_await rejections_.holds_once_judged(user(), *password);
    if (was_rejected) {
        userauth_.note(held_back);
        password.reset();
    }
    co_return password;
}

std::shared_ptr<void> PasswordSupply::mark_pending(const Secret& password) {
    audit::record("password_used", subject_, {{"for", "login"}}, "sent");
    return rejections_.mark_pending(user(), password);
}

void PasswordSupply::accepted(const std::string& prompt, const Secret& password) {
    secrets_.remember(purpose(prompt), password);
}

void PasswordSupply::doubted(const std::string& prompt, const Secret& password) {
    if (const auto remembered = secrets_.password(purpose(prompt));
        remembered && remembered->view() == password.view()) {
        secrets_.forget(purpose(prompt));
    }
}

void PasswordSupply::rejected(const std::string& prompt, const Secret& password) {
    if (const auto remembered = secrets_.password(purpose(prompt));
        remembered && remembered->view() == password.view()) {
        lost_remembered_ = true;
        userauth_.note(lost_remembered_advice);
    }
    doubted(prompt, password);
    rejections_.add(user(), password, Clock::now());
    userauth_.note(held_back);
}

void PasswordSupply::advise() const {
    if (lost_remembered_) {
        proto::Notice notice{proto::Notice::Level::info, "broker: "};
        notice.text += lost_remembered_advice;
        userauth_.prompter().notify(notice);
    }
}

bool PasswordSupply::can_answer_prompts(PasswordSource last_source) const {
    const bool remembered = secrets_.has_prompts_for(purpose("").host_key);
    const bool has_command = last_source >= PasswordSource::command && !command_.empty();
    const bool has_person = last_source == PasswordSource::person && tries_left_ > 0 &&
                            !userauth_.host().authentication.batch_mode;
    return (stored_allowed_ && (remembered || has_command)) || has_person;
}

SecretStore::Purpose PasswordSupply::purpose(std::string prompt) const {
    return {plain_key(userauth_.connection().negotiated().host_key), std::move(prompt)};
}

} // namespace broker
