#include "broker/auth/password_login.hpp"

namespace broker {
namespace {

using Outcome = Userauth::Outcome;
using Kind = proto::Prompt::Kind;
using proto::cat;

constexpr std::uint32_t max_prompts_per_round = 32;
constexpr int max_rounds = 32;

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

} // namespace

bool asks_for_lasting_password(std::string_view prompt) {
    // Words that mark a code, or a change of password. An account's name in the prompt is not a word.
    constexpr std::array<std::string_view, 14> signs{"one-time", "onetime", "otp",    "totp",     "hotp",
                                                     "oath",     "token",   "code",   "passcode", "new",
                                                     "old",      "current", "retype", "time"};
    const std::string text = proto::lower(prompt);
    const auto words = proto::split(text.substr(0, text.find(" for ")), " \t\n:(),+&/");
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
        learn(answers, outcome);
    }
    if (outcome == Outcome::more) {
        userauth_.note("the password has expired; change it with OpenSSH's ssh");
        co_return Outcome::failure;
    }
    co_return outcome;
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
        if (accepted) {
            supply_.accepted(prompt, password);
        } else if (answers.has_code) {
            supply_.doubted(prompt, password);
        } else {
            supply_.rejected(prompt, password);
        }
    }
    used_password_ = used_password_ || (accepted && !answers.passwords.empty());
    used_code_ = used_code_ || (accepted && answers.has_code);
}

} // namespace broker
