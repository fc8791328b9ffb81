#pragma once

#include "broker/auth/rejections.hpp"
#include "broker/auth/secret_store.hpp"
#include "broker/auth/userauth.hpp"

namespace broker {

/// The last place that an attempt may get a password from. Each includes those before it.
enum class PasswordSource : std::uint8_t { remembered, command, person };

/// Finds the passwords for one login, and learns from the server's verdict on each. It never gives out one
/// that the server has just rejected.
class PasswordSupply {
public:
    /// `command` is empty if there is none, or if this server may not have its password.
    PasswordSupply(Userauth& userauth, SecretStore& secrets, Rejections& rejections, std::string command,
                   audit::Subject subject)
        : userauth_(userauth), secrets_(secrets), rejections_(rejections), command_(std::move(command)),
          subject_(std::move(subject)) {}

    /// `prompt` is the server's, and empty for the password method. `question` is what a person is shown.
    /// Nothing once the sources are used up.
    Task<std::optional<Secret>> next(std::string prompt, std::string question, PasswordSource last_source);

    /// For just before it is sent. Keeps other logins from sending it too, for as long as the result is held.
    [[nodiscard]] std::shared_ptr<void> mark_pending(const Secret& password);
    void accepted(const std::string& prompt, const Secret& password);
    /// It did not get in, although it may have been right.
    void doubted(const std::string& prompt, const Secret& password);
    void rejected(const std::string& prompt, const Secret& password);

    /// Whether keyboard-interactive could be answered at all.
    [[nodiscard]] bool can_answer_prompts(PasswordSource last_source) const;

    /// Turns remembered passwords and password_command off or on.
    void allow_stored(bool allowed) { stored_allowed_ = allowed; }

    /// NumberOfPasswordPrompts, less those that a person has had.
    [[nodiscard]] std::uint32_t tries_left() const { return tries_left_; }
    void use_up_try() { --tries_left_; }
    /// No further password will be given out.
    void give_up() { has_given_up_ = true; }

    /// Some source has come up with a password.
    [[nodiscard]] bool found_any() const { return found_any_; }

    /// For after a login that succeeded. One that fails has the same advice in its error.
    void advise() const;

private:
    Task<std::optional<Secret>> from_command();
    Task<std::optional<Secret>> from_person(std::string question);
    Task<std::optional<Secret>> unless_rejected(std::optional<Secret> password);
    [[nodiscard]] SecretStore::Purpose purpose(std::string prompt) const;
    [[nodiscard]] const std::string& user() const { return userauth_.host().endpoint.user; }

    Userauth& userauth_;
    SecretStore& secrets_;
    Rejections& rejections_;
    std::string command_;
    audit::Subject subject_;
    std::uint32_t tries_left_ = userauth_.host().authentication.password_prompts;
    bool stored_allowed_ = true;
    bool asked_before_ = false;
    bool found_any_ = false;
    bool has_given_up_ = false;
    bool lost_remembered_ = false;
};

} // namespace broker
