#include "broker/auth/password_login.hpp"

namespace broker {
namespace {

using Outcome = Userauth::Outcome;
using Kind = proto::Prompt::Kind;
using proto::cat;

constexpr std::uint32_t max_prompts_per_round = 32;
constexpr int max_rounds = 32;
constexpr int max_change_tries = 3;

/// One keyboard-interactive request (RFC 4256 section 3.2).
struct Round {
    struct Prompt {
        std::string text;
        bool echoed;
    };
    std::string preamble; ///< its name and instruction
    std::vector<Prompt> prompts;
};

Round read_round(proto::Reader in) {
    Round round;
    for (const auto part : {in.string(), in.string()}) {
        round.preamble += part.empty() ? "" : cat(part, '\n');
    }
    in.string(); // the language
    const std::uint32_t count = in.u32();
    if (count > max_prompts_per_round) {
        proto::fail(proto::Cause::malformed, "the server asked ", count, " questions at once; the limit is ",
                    max_prompts_per_round);
    }
    while (round.prompts.size() < count) {
        round.prompts.push_back({std::string(in.string()), in.boolean()});
    }
    return round;
}

/// Sends secrets as SSH strings after `head`, leaving no copy behind.
Task<Outcome> send_secrets(Userauth& userauth, std::string head, std::vector<Secret> secrets) {
    std::string body;
    const AtExit wipe([&] { proto::wipe(body); });
    std::size_t size = 32; // past the small-string buffer
    for (const Secret& secret : secrets) {
        size += 4 + secret.view().size();
    }
    body.reserve(size);
    for (const Secret& secret : secrets) {
        body.append(proto::Writer().u32(secret.view().size()).bytes()).append(secret.view());
    }
    co_return co_await userauth.exchange(head, body);
}

/// Of the last line, as PAM puts its messages in front. An account's name is not among them.
proto::Strings words_of(std::string_view prompt) {
    prompt = proto::trim(prompt);
    const std::string text = proto::lower(prompt.substr(prompt.rfind('\n') + 1));
    return proto::split(text.substr(0, text.find(" for ")), " \t\n:(),+&/");
}

bool asks_for_change(std::string_view prompt) {
    const proto::Strings words = words_of(prompt);
    return proto::has(words, "password") && std::ranges::any_of(words, [](const auto& word) {
               return word == "new" || word == "old" || word == "current" || word == "retype";
           });
}

} // namespace

bool asks_for_lasting_password(std::string_view prompt) {
    // Words that mark a code, or a change of password.
    constexpr std::array<std::string_view, 14> signs{"one-time", "onetime", "otp",    "totp",     "hotp",
                                                     "oath",     "token",   "code",   "passcode", "new",
                                                     "old",      "current", "retype", "time"};
    const auto words = words_of(prompt);
    return proto::contains(prompt, "assword") &&
           std::ranges::none_of(words, [&](const auto& word) { return proto::has(signs, word); });
}

std::string PasswordLogin::account() const {
    const auto& endpoint = userauth_.host().endpoint;
    return cat(endpoint.user, '@', endpoint.host_key_alias.empty() ? endpoint.host : endpoint.host_key_alias);
}

Task<Outcome> PasswordLogin::attempt_password(PasswordSource last_source) {
    const std::string question = account() + "'s password: ";
    const std::string head = userauth_.request("password").boolean(false).bytes();
    Outcome outcome = Outcome::failure;
    while (outcome == Outcome::failure && userauth_.offers("password")) {
        Answers answers;
        const auto password = co_await password_for("", question, answers, last_source);
        if (!password) {
            break;
        }
        const std::vector<Secret> secrets(1, *password);
        outcome = co_await send(head, secrets, answers);
        if (outcome == Outcome::more) {
            co_return co_await change_password(answers);
        }
        learn(answers, outcome);
    }
    co_return outcome;
}

/// It asks for the old password even if that is remembered, so that only who knows it can change it.
Task<Outcome> PasswordLogin::change_password(Answers& answers) {
    const std::string head = userauth_.request("password").boolean(true).bytes();
    Outcome outcome = Outcome::more;
    for (int tries = 0; outcome == Outcome::more && tries < max_change_tries; ++tries) {
        const std::string question =
            cat(proto::trim(userauth_.details().string()), "\nEnter ", account(), "'s old password: ");
        const auto old_password = co_await userauth_.ask(Kind::hidden, question);
        if (!old_password) {
            break;
        }
        answers.new_password = co_await choose_password();
        if (!answers.new_password) {
            break;
        }
        const std::vector<Secret> both{*old_password, *answers.new_password};
        outcome = co_await send(head, both, answers);
    }
    if (outcome == Outcome::success || outcome == Outcome::partial) {
        learn(answers, outcome);
        co_return outcome;
    }
    supply_.give_up();
    userauth_.note(cat("the password has expired and was not changed; to change it, run on a terminal: ",
                       userauth_.host().login_command()));
    co_return Outcome::failure;
}

Task<std::optional<Secret>> PasswordLogin::choose_password() {
    for (int tries = 0; tries < max_change_tries; ++tries) {
        const std::string question =
            cat(tries > 0 ? "Mismatch; try again.\n" : "", "Enter ", account(), "'s new password: ");
        const auto chosen = co_await userauth_.ask(Kind::hidden, question);
        if (!chosen) {
            break;
        }
        const std::string again = cat("Retype ", account(), "'s new password: ");
        const auto retyped = co_await userauth_.ask(Kind::hidden, again);
        if (retyped && retyped->view() == chosen->view()) {
            co_return chosen;
        }
    }
    co_return std::nullopt;
}

Task<Outcome> PasswordLogin::attempt_interactive(PasswordSource last_source) {
    // One dialogue for a remembered password, one for password_command's, and the rest for a person.
    for (std::uint32_t dialogues = supply_.tries_left() + 2; dialogues > 0; --dialogues) {
        if (!userauth_.offers("keyboard-interactive") || !supply_.can_answer_prompts(last_source)) {
            break;
        }
        Answers answers;
        const std::optional<Outcome> outcome = co_await hold_dialogue(answers, last_source);
        if (!outcome) {
            break; // the next request abandons this one (RFC 4252 section 5)
        }
        learn(answers, *outcome);
        if (outcome != Outcome::failure) {
            co_return *outcome;
        }
        if (answers.passwords.empty()) {
            // A typed password uses up a try by itself. A code alone does so here.
            if (!answers.has_code || supply_.tries_left() <= 1) {
                break;
            }
            supply_.use_up_try();
        }
    }
    co_return Outcome::failure;
}

Task<std::optional<Outcome>> PasswordLogin::hold_dialogue(Answers& answers, PasswordSource last_source) {
    const std::string request = userauth_.request("keyboard-interactive").string("").string("").bytes();
    std::optional<Outcome> outcome = co_await userauth_.exchange(request);
    for (int round = 0; outcome == Outcome::more; ++round) {
        if (round == max_rounds) {
            proto::fail(proto::Cause::malformed, "the server went on asking for more than ", max_rounds,
                        " rounds");
        }
        outcome = co_await answer_round(answers, last_source);
    }
    co_return outcome;
}

Task<std::optional<Outcome>> PasswordLogin::answer_round(Answers& answers, PasswordSource last_source) {
    Round round = read_round(userauth_.details());
    if (round.prompts.empty() && !round.preamble.empty()) {
        userauth_.prompter().tell(proto::Notice::Level::banner, round.preamble);
    }
    std::vector<Secret> responses;
    for (const Round::Prompt& prompt : round.prompts) {
        const std::string question =
            cat(std::exchange(round.preamble, {}), '(', account(), ") ", prompt.text);
        std::optional<Secret> response;
        if (!prompt.echoed && asks_for_lasting_password(prompt.text)) {
            response = co_await password_for(prompt.text, question, answers, last_source);
        } else if (!prompt.echoed && !answers.passwords.empty() && asks_for_change(prompt.text)) {
            response = co_await change_for(prompt.text, question, answers);
        } else {
            response = co_await code_for(question, prompt.echoed, answers);
        }
        if (!response) {
            co_return std::nullopt;
        }
        responses.push_back(*response);
    }
    const std::string head = begin(Message::userauth_info_response).u32(responses.size()).bytes();
    co_return co_await send(head, responses, answers);
}

Task<std::optional<Secret>> PasswordLogin::password_for(std::string prompt, std::string question,
                                                        Answers& answers, PasswordSource last_source) {
    // A server that asks again has rejected the first answer.
    if (const auto earlier = answers.passwords.extract(prompt)) {
        supply_.rejected(prompt, earlier.mapped());
    }
    const auto password = co_await supply_.next(prompt, question, last_source);
    if (password) {
        answers.passwords.emplace(prompt, *password);
    }
    co_return password;
}

Task<std::optional<Secret>> PasswordLogin::code_for(std::string question, bool echoed, Answers& answers) {
    std::optional<Secret> code;
    if (proto::has(userauth_.host().authentication.methods, "keyboard-interactive")) {
        code = co_await userauth_.ask(echoed ? Kind::echoed : Kind::hidden, question);
        answers.has_code = asked_for_code_ = true;
    }
    lacked_code_ = !code;
    co_return code;
}

Task<std::optional<Secret>> PasswordLogin::change_for(std::string prompt, std::string question,
                                                      Answers& answers) {
    const auto answer = co_await userauth_.ask(Kind::hidden, question);
    if (!answer) {
        userauth_.note(cat("the password has expired; to change it, run on a terminal: ",
                           userauth_.host().login_command()));
    } else if (proto::has(words_of(prompt), "new")) {
        answers.new_password = answer;
    }
    co_return answer;
}

Task<Outcome> PasswordLogin::send(std::string head, std::vector<Secret> secrets, const Answers& answers) {
    const Connection& connection = userauth_.connection();
    if (connection.closed()) {
        proto::fail("the server stopped waiting for the answer: ", connection.why_closed());
    }
    std::vector<std::shared_ptr<void>> pending;
    pending.reserve(answers.passwords.size());
    for (const auto& [prompt, password] : answers.passwords) {
        pending.push_back(supply_.mark_pending(password));
    }
    try {
        co_return co_await send_secrets(userauth_, head, secrets);
    } catch (const proto::Failure&) {
        // At MaxAuthTries a server rejects by disconnecting. A cut, though, says nothing about the password.
        if (connection.transport().dismissed()) {
            learn(answers, Outcome::failure);
        }
        throw;
    }
}

void PasswordLogin::learn(const Answers& answers, Outcome outcome) {
    const bool accepted = outcome == Outcome::success || outcome == Outcome::partial;
    for (const auto& [prompt, password] : answers.passwords) {
        if (accepted && passwords_last_) {
            supply_.accepted(prompt, answers.new_password.value_or(password));
        } else if (accepted || answers.has_code || answers.new_password) {
            supply_.doubted(prompt, password);
        } else {
            supply_.rejected(prompt, password);
        }
    }
    used_password_ = used_password_ || (accepted && !answers.passwords.empty());
    used_code_ =
        used_code_ || (accepted && (answers.has_code || (!passwords_last_ && !answers.passwords.empty())));
}

} // namespace broker
