#pragma once

#include "broker/auth/secret_store.hpp"
#include "broker/auth/userauth.hpp"

namespace broker {

/// Whether a hidden keyboard-interactive prompt asks for a password that can be used again.
bool asks_for_lasting_password(std::string_view prompt);

/// The password (RFC 4252 section 8) and keyboard-interactive (RFC 4256) methods. A password comes from the
/// vault, then from password_command, then from a person, and one that was just rejected is never sent.
class PasswordLogin {
public:
    /// How far an attempt may go for a password.
    enum class PasswordSource : std::uint8_t { remembered, command, person };

    /// `command` is empty if there is none, or if this server may not have its password.
    PasswordLogin(Userauth& userauth, SecretStore& secrets, Rejections& rejections, std::string command)
        : userauth_(userauth), secrets_(secrets), rejections_(rejections), command_(std::move(command)) {}

    Task<Userauth::Outcome> attempt_password(PasswordSource source);
    Task<Userauth::Outcome> attempt_interactive(PasswordSource source);

    /// Turns the secret store and password_command off or on.
    void allow_stored(bool allowed) { stored_allowed_ = allowed; }

    [[nodiscard]] bool used_password() const { return used_password_; }
    /// Something that cannot be given again, like a one-time code, was accepted.
    [[nodiscard]] bool used_code() const { return used_code_; }
    [[nodiscard]] bool tried() const { return tried_; }
    /// The server asked for something like a code, and nobody gave it.
    [[nodiscard]] bool lacked_code() const { return lacked_code_; }

private:
    /// What one keyboard-interactive attempt has sent.
    struct Dialogue {
        std::map<std::string, Secret> passwords;
        bool has_code = false;
    };

    [[nodiscard]] SecretStore::Purpose purpose(std::string prompt) const;
    [[nodiscard]] bool has_source(PasswordSource source) const;
    Task<bool> was_rejected(const Secret& password);
    Task<std::optional<Secret>> stored_password(std::string prompt, PasswordSource source);
    Task<std::optional<Secret>> next_password(std::string prompt, std::string question,
                                              PasswordSource source);
    Task<std::optional<Userauth::Outcome>> answer_round(Dialogue& dialogue, PasswordSource source);
    Task<Userauth::Outcome> send(std::string head, std::vector<Secret> secrets, const Dialogue& dialogue);
    void conclude(const Dialogue& dialogue, Userauth::Outcome outcome);
    [[nodiscard]] std::string account() const;

    Userauth& userauth_;
    SecretStore& secrets_;
    Rejections& rejections_;
    std::string command_;
    std::uint32_t prompts_left_ = userauth_.host().authentication.password_prompts;
    bool stored_allowed_ = true;
    bool typed_before_ = false;
    bool used_password_ = false;
    bool used_code_ = false;
    bool lacked_code_ = false;
    bool tried_ = false;
};

} // namespace broker
