#include "proto/target.hpp"

#include "proto/codec.hpp"

namespace proto {

std::string LoginOptions::command_for(const Address& account) const {
    Strings words{"broker", "login"};
    if (!config_file.empty()) {
        words.insert(words.end(), {"-F", config_file});
    }
    words.insert(words.end(), route.begin(), route.end());
    if (account.port != 22 && account.port != 0) {
        words.insert(words.end(), {"-p", cat(account.port)});
    }
    words.push_back(Address{account.user, account.host}.text());
    std::ranges::transform(words, words.begin(), shell_quote);
    return join(words, " ");
}

std::string Target::route_key() const {
    Writer key;
    for (const Host& jump : jumps) {
        key.string(encode(jump.endpoint));
    }
    return key.string(encode(host.endpoint)).bytes();
}

std::string Target::via() const {
    Strings steps;
    // The command itself may hold a secret.
    if (!(jumps.empty() ? host : jumps.front()).endpoint.proxy_command.empty()) {
        steps.emplace_back("ProxyCommand");
    }
    for (const Host& jump : jumps) {
        steps.push_back(jump.endpoint.address().text());
    }
    return join(steps, ",");
}

std::string Target::describe() const {
    const std::string steps = via();
    return cat(host.endpoint.address().text(), steps.empty() ? "" : " via ", steps);
}

Target Target::last_jump() const {
    return {jumps.back(), {jumps.begin(), jumps.end() - 1}, reuse, environment, directory};
}

} // namespace proto
