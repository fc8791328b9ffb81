#include "client/config/rsync_syntax.hpp"

#include "proto/base/failure.hpp"

namespace client {

std::optional<RemotePath> RemotePath::parse(const std::string& operand) {
    const auto bracket = operand.find("]:");
    const bool bracketed =
        bracket != std::string::npos && (operand.starts_with('[') || operand.find("@[") < operand.find(':'));
    const auto colon = bracketed ? bracket + 1 : operand.find(':');
    if (colon == std::string::npos || colon == 0 || operand.find('/') < colon) {
        return std::nullopt;
    }
    const auto address = proto::Address::parse(operand.substr(0, colon));
    return address ? std::optional(RemotePath{*address, operand.substr(colon + 1)}) : std::nullopt;
}

proto::Strings split_shell_command(std::string_view command) {
    proto::Strings words;
    for (auto at = command.find_first_not_of(' '); at != std::string_view::npos;
         at = command.find_first_not_of(' ', at)) {
        std::string& word = words.emplace_back();
        char quote = 0;
        for (; at < command.size() && (quote != 0 || command[at] != ' '); ++at) {
            if (quote != 0 && command[at] == quote && command.substr(at + 1).starts_with(quote)) {
                word += command[++at];
            } else if (quote == 0 ? command[at] == '\'' || command[at] == '"' : command[at] == quote) {
                quote = quote == 0 ? command[at] : '\0';
            } else {
                word += command[at];
            }
        }
        if (quote != 0) {
            proto::fail("the remote shell command has a quote that is never closed");
        }
    }
    return words;
}

std::string quote_for_rsync(const std::string& word) {
    if (!word.empty() && word.find_first_of(" '\"") == std::string::npos) {
        return word;
    }
    std::string quoted = "'";
    for (const char letter : word) {
        quoted.append(letter == '\'' ? 2 : 1, letter);
    }
    return quoted + '\'';
}

} // namespace client
