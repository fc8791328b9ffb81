#include "broker/auth/password_login.hpp"

#include "broker/auth/password_command.hpp"

namespace broker {
namespace {

using Outcome = Userauth::Outcome;
using Kind = proto::Prompt::Kind;
using proto::cat;

constexpr std::uint32_t max_prompts_per_round = 32;
constexpr int max_rounds = 32;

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

SecretStore::Purpose PasswordLogin::purpose(std::string prompt) const {
    return {userauth_.connection().negotiated().host_key, std::move(prompt)};
}

std::string PasswordLogin::account() const {
    const auto& endpoint = userauth_.host().endpoint;
    return cat(endpoint.user, '@', endpoint.host_key_alias.empty() ? endpoint.host : endpoint.host_key_alias);
}

Task<bool> PasswordLogin::was_rejected(const Secret& password) {
    tried_ = true;
    // Another route to this account may be trying the same one just now.
    while (rejections_.is_on_trial(userauth_.host().endpoint.user, password)) {
        co_await sleep_for(5ms);
    }
    const bool rejected = rejections_.holds(userauth_.host().endpoint.user, password, Clock::now());
    if (rejected) {
        userauth_.note("the password was rejected, and is not sent again for a minute");
    }
    co_return rejected;
}

Task<std::optional<Secret>> PasswordLogin::stored_password(std::string prompt, PasswordSource source) {
    if (!stored_allowed_) {
        co_return std::nullopt;
    }
    if (auto remembered = secrets_.password(purpose(prompt))) {
        if (!co_await was_rejected(*remembered)) {
            userauth_.prompter().debug("Using the remembered password");
            co_return remembered;
        }
    }
    if (source == PasswordSource::remembered || command_.empty()) {
        co_return std::nullopt;
    }
    const std::string command = std::exchange(command_, {});
    try {
        Secret printed = co_await run_password_command(command, userauth_.host().endpoint);
        userauth_.prompter().debug("Using the password from password_command");
        if (!co_await was_rejected(printed)) {
            co_return printed;
        }
    } catch (const proto::Failure& failure) {
        userauth_.note(failure.what());
    }
    co_return std::nullopt;
}

Task<std::optional<Secret>> PasswordLogin::next_password(std::string prompt, std::string question,
                                                         PasswordSource source) {
    if (auto stored = co_await stored_password(prompt, source)) {
        co_return stored;
    }
    // A password that was just rejected is met with the next prompt, which is how sshpass learns of it.
    while (source == PasswordSource::person && prompts_left_ > 0) {
        --prompts_left_;
        auto typed = co_await userauth_.ask(Kind::password, question, std::exchange(typed_before_, true));
        if (!typed) {
            prompts_left_ = 0;
        } else if (!co_await was_rejected(*typed)) {
            co_return typed;
        }
    }
    co_return std::nullopt;
}

void PasswordLogin::conclude(const Dialogue& dialogue, Outcome outcome) {
    const bool accepted = outcome == Outcome::success || outcome == Outcome::partial;
    for (const auto& [prompt, password] : dialogue.passwords) {
        if (accepted) {
            secrets_.remember(purpose(prompt), password);
            continue;
        }
        if (const auto remembered = secrets_.password(purpose(prompt));
            remembered && remembered->view() == password.view()) {
            secrets_.forget(purpose(prompt));
        }
        // With a code beside it, the password may well have been right.
        if (!dialogue.has_code) {
            rejections_.add(userauth_.host().endpoint.user, password, Clock::now());
            userauth_.note("the password was rejected, and is not sent again for a minute");
        }
    }
    used_password_ = used_password_ || (accepted && !dialogue.passwords.empty());
    used_code_ = used_code_ || (accepted && dialogue.has_code);
}

Task<Outcome> PasswordLogin::send(std::string head, std::vector<Secret> secrets, const Dialogue& dialogue) {
    const Connection& connection = userauth_.connection();
    if (connection.closed()) {
        proto::fail("the server stopped waiting for the answer: ", connection.why_closed());
    }
    std::vector<std::shared_ptr<const bool>> trials;
    trials.reserve(dialogue.passwords.size());
    for (const auto& [prompt, password] : dialogue.passwords) {
        trials.push_back(rejections_.trial(userauth_.host().endpoint.user, password));
    }
    try {
        co_return co_await send_secrets(userauth_, head, secrets);
    } catch (const proto::Failure&) {
        // At MaxAuthTries a server rejects by disconnecting. A cut, though, says nothing about the password.
        if (connection.transport().dismissed()) {
            conclude(dialogue, Outcome::failure);
        }
        throw;
    }
}

Task<Outcome> PasswordLogin::attempt_password(PasswordSource source) {
    const std::string question = account() + "'s password: ";
    const std::string head = userauth_.request("password").boolean(false).bytes();
    while (userauth_.offers("password")) {
        const auto password = co_await next_password("", question, source);
        if (!password) {
            break;
        }
        Dialogue dialogue;
        dialogue.passwords.emplace("", *password);
        const std::vector<Secret> secrets(1, *password);
        const Outcome outcome = co_await send(head, secrets, dialogue);
        conclude(dialogue, outcome);
        if (outcome == Outcome::more) {
            userauth_.note("the password has expired; change it with OpenSSH's ssh");
            break;
        }
        if (outcome != Outcome::failure) {
            co_return outcome;
        }
    }
    co_return Outcome::failure;
}

bool PasswordLogin::has_source(PasswordSource source) const {
    const bool stored = secrets_.has_prompts_for(purpose("").host_key) ||
                        (source != PasswordSource::remembered && !command_.empty());
    return (stored_allowed_ && stored) || (source == PasswordSource::person && prompts_left_ > 0 &&
                                           !userauth_.host().authentication.batch_mode);
}

/// Nothing if some prompt has no answer.
Task<std::optional<Outcome>> PasswordLogin::answer_round(Dialogue& dialogue, PasswordSource source) {
    const std::string request(userauth_.details().rest());
    proto::Reader in(request);
    std::string preamble;
    for (const auto part : {in.string(), in.string()}) {
        preamble += part.empty() ? "" : cat(part, '\n');
    }
    in.string();
    const std::uint32_t count = in.u32();
    if (count > max_prompts_per_round) {
        proto::fail(proto::Cause::malformed, "the server asked ", count, " questions at once; the limit is ",
                    max_prompts_per_round);
    }
    if (count == 0 && !preamble.empty()) {
        userauth_.prompter().tell(proto::Notice::Level::banner, preamble);
    }
    std::vector<Secret> answers;
    while (answers.size() < count) {
        const std::string prompt(in.string());
        const bool echoed = in.boolean();
        const std::string question = cat(std::exchange(preamble, {}), '(', account(), ") ", prompt);
        std::optional<Secret> answer;
        if (!echoed && asks_for_lasting_password(prompt)) {
            if (auto again = dialogue.passwords.extract(prompt)) {
                Dialogue refused;
                refused.passwords.insert(std::move(again));
                conclude(refused, Outcome::failure);
            }
            answer = co_await next_password(prompt, question, source);
            if (answer) {
                dialogue.passwords.emplace(prompt, *answer);
            }
        } else if (proto::has(userauth_.host().authentication.methods, "keyboard-interactive")) {
            answer = co_await userauth_.ask(echoed ? Kind::echoed : Kind::hidden, question);
            dialogue.has_code = tried_ = true;
            lacked_code_ = !answer;
        } else {
            lacked_code_ = true;
        }
        if (!answer) {
            co_return std::nullopt;
        }
        answers.push_back(*answer);
    }
    const std::string head = begin(Message::userauth_info_response).u32(count).bytes();
    co_return co_await send(head, answers, dialogue);
}

Task<Outcome> PasswordLogin::attempt_interactive(PasswordSource source) {
    const std::string request = userauth_.request("keyboard-interactive").string("").string("").bytes();
    // One try for the secret store, one for password_command, and the rest for a person.
    const std::uint32_t tries = prompts_left_ + 2;
    for (std::uint32_t tried = 0;
         tried < tries && userauth_.offers("keyboard-interactive") && has_source(source); ++tried) {
        Dialogue dialogue;
        std::optional<Outcome> outcome = co_await userauth_.exchange(request);
        for (int round = 0; outcome == Outcome::more; ++round) {
            if (round == max_rounds) {
                proto::fail(proto::Cause::malformed, "the server went on asking for more than ", max_rounds,
                            " rounds");
            }
            outcome = co_await answer_round(dialogue, source);
        }
        if (!outcome) {
            break; // the next request abandons this one (RFC 4252 section 5)
        }
        conclude(dialogue, *outcome);
        if (outcome != Outcome::failure) {
            co_return *outcome;
        }
        // A password has used up a try already. A code alone does so here.
        if (dialogue.passwords.empty()) {
            if (!dialogue.has_code || prompts_left_ <= 1) {
                break;
            }
            --prompts_left_;
        }
    }
    co_return Outcome::failure;
}

} // namespace broker
