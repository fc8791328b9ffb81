#include "broker/delegation/rsync/ssh_call.hpp"

#include "proto/base/failure.hpp"

#include <span>

namespace broker {
namespace {

constexpr std::string_view ssh_flags_with_value = "BbcDEeFIiJLlmOoPpQRSWw";

/// As in ssh, the first value of each wins.
struct AccountFlags {
    std::optional<std::string> user;
    std::optional<std::string> port;

    void apply(char flag, const std::string& value) {
        const proto::Strings option = flag == 'o' ? proto::split(value, " =\t\"") : proto::Strings();
        const std::string keyword = option.size() == 2 ? proto::lower(option[0]) : "";
        if (!user && (flag == 'l' || keyword == "user")) {
            user = flag == 'l' ? value : option[1];
        } else if (!port && (flag == 'p' || keyword == "port")) {
            port = flag == 'p' ? value : option[1];
        }
    }
};

/// Takes the flags off the front of `words`.
AccountFlags take_flags(std::span<const std::string>& words) {
    AccountFlags flags;
    const auto take = [&] { return std::exchange(words, words.subspan(1)).front(); };
    while (!words.empty() && words.front().starts_with('-')) {
        const std::string word = take();
        if (word == "--") {
            break;
        }
        if (const auto at = word.find_first_of(ssh_flags_with_value); at != std::string::npos) {
            const bool value_is_next_word = at + 1 == word.size() && !words.empty();
            flags.apply(word[at], value_is_next_word ? take() : word.substr(at + 1));
        }
    }
    return flags;
}

} // namespace

SshCall SshCall::parse(const proto::Strings& arguments) {
    std::span<const std::string> words(arguments);
    const AccountFlags flags = take_flags(words);
    const auto named = words.empty() ? std::nullopt : proto::Address::parse(words.front());
    if (!named || named->host.starts_with('-') || !proto::is_made_of(named->host, "._-:%")) {
        proto::fail("it names no host");
    }
    const proto::Address address{flags.user.value_or(named->user), proto::lower(named->host),
                                 proto::parse_port(flags.port.value_or("")).value_or(0)};
    if (!proto::is_made_of(address.user, "._-@$\\") || (flags.port && address.port == 0)) {
        proto::fail("it names an impossible user or port");
    }
    return {address, proto::join({words.begin() + 1, words.end()}, " ")};
}

} // namespace broker
