#include "client/config/rsync_arguments.hpp"

#include "proto/base/failure.hpp"

namespace client {
namespace {

constexpr std::string_view short_with_value = "BefMT@";
constexpr std::string_view long_with_value =
    " address backup-dir block-size bwlimit cc checksum-choice checksum-seed chmod chown compare-dest "
    "compress-choice compress-level"
    " compress-threads config contimeout copy-as copy-dest debug dparam early-input exclude exclude-from "
    "files-from filter groupmap iconv include"
    " include-from info link-dest log-file log-file-format log-format max-alloc max-delete max-size min-size "
    "modify-window only-write-batch"
    " out-format outbuf partial-dir password-file port protocol read-batch remote-option rsh rsync-path "
    "skip-compress sockopts stderr stop-after"
    " stop-at suffix temp-dir time-limit timeout usermap write-batch zc zl ";

} // namespace

RsyncArguments RsyncArguments::parse(const proto::Strings& arguments) {
    RsyncArguments parsed;
    for (auto word = arguments.begin(); word != arguments.end(); ++word) {
        if (*word == "--") {
            parsed.operands.insert(parsed.operands.end(), word + 1, arguments.end());
            break;
        }
        if (word->size() < 2 || !word->starts_with('-')) {
            parsed.operands.push_back(*word);
            continue;
        }
        const bool is_long = word->starts_with("--");
        const auto end =
            is_long ? std::min(word->find('='), word->size()) - 1 : word->find_first_of(short_with_value);
        const std::string name = word->substr(0, end + 1);
        const bool attached = name.size() < word->size();
        if (end == std::string::npos ||
            (is_long && !proto::contains(long_with_value, proto::cat(' ', name.substr(2), ' ')))) {
            if (*word == "--no-old-args") {
                std::erase(parsed.options, "--old-args");
            }
            parsed.options.push_back(*word);
            continue;
        }
        if (!attached && word + 1 == arguments.end()) {
            proto::fail("rsync's ", name, " needs a value");
        }
        const std::string value = attached ? word->substr(name.size() + (is_long ? 1 : 0)) : *++word;
        if (name == "--rsync-path") {
            parsed.rsync_path = value;
        } else if (name == "--rsh" || (!is_long && name.ends_with('e'))) {
            parsed.shell = value;
            if (!is_long && name.size() > 2) {
                parsed.options.push_back(name.substr(0, name.size() - 1));
            }
        } else if (is_long) {
            parsed.options.push_back(proto::cat(name, '=', value));
        } else {
            parsed.options.insert(parsed.options.end(), {name, value});
        }
    }
    return parsed;
}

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
