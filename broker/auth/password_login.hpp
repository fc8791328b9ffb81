#pragma once

#include "broker/auth/password_supply.hpp"

namespace broker {

/// Whether a hidden keyboard-interactive prompt asks for a password that can be used again.
bool asks_for_lasting_password(std::string_view prompt);

/// The password (RFC 4252 section 8) and keyboard-interactive (RFC 4256) methods. Each attempt goes on until
/// the server accepts, or the sources up to `last_source` are used up.
class PasswordLogin {
public:
    /// Unless `passwords_last`, each is treated as a code.
    PasswordLogin(Userauth& userauth, PasswordSupply& supply, bool passwords_last)
        : userauth_(userauth), supply_(supply), passwords_last_(passwords_last) {}

    Task<Userauth::Outcome> attempt_password(PasswordSource last_source);
    Task<Userauth::Outcome> attempt_interactive(PasswordSource last_source);

    [[nodiscard]] bool used_password() const { return used_password_; }
    /// Something that cannot be given again, like a one-time code, was accepted.
    [[nodiscard]] bool used_code() const { return used_code_; }
    /// A password was at hand, or a person was asked for a code.
    [[nodiscard]] bool tried() const { return supply_.found_any() || asked_for_code_; }
    /// The server asked for something like a code, and nobody gave it.
    [[nodiscard]] bool lacked_code() const { return lacked_code_; }

private:
    /// What has been sent and awaits the server's verdict, which can take several rounds.
    struct Answers {
        std::map<std::string, Secret> passwords; ///< by prompt
        bool has_code = false;
        /// What the user has just changed an expired password to.
        std::optional<Secret> new_password;
    };

    /// These give nothing if a prompt has no answer.
    Task<std::optional<Userauth::Outcome>> hold_dialogue(Answers& answers, PasswordSource last_source);
    Task<std::optional<Userauth::Outcome>> answer_round(Answers& answers, PasswordSource last_source);
    Task<std::optional<Secret>> password_for(std::string prompt, std::string question, Answers& answers,
                                             PasswordSource last_source);
    Task<std::optional<Secret>> code_for(std::string question, bool echoed, Answers& answers);
    Task<std::optional<Secret>> change_for(std::string prompt, std::string question, Answers& answers);
    Task<std::optional<Secret>> choose_password();

    /// RFC 4252 section 8, once the server has asked for it.
    Task<Userauth::Outcome> change_password(Answers& answers);

    Task<Userauth::Outcome> send(std::string head, std::vector<Secret> secrets, const Answers& answers);
    void learn(const Answers& answers, Userauth::Outcome outcome);
    [[nodiscard]] std::string account() const;

    Userauth& userauth_;
    PasswordSupply& supply_;
    bool passwords_last_;
    bool used_password_ = false;
    bool used_code_ = false;
    bool asked_for_code_ = false;
    bool lacked_code_ = false;
};

} // namespace broker
