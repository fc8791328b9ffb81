#include "broker/pool/activity.hpp"

namespace broker {
namespace {

constexpr std::size_t max_prompt_bytes = 200;
constexpr std::size_t max_program_bytes = 64;
constexpr std::size_t max_command_bytes = 1024;

std::string_view last_line(std::string_view output) {
    const auto tail = output.substr(output.size() - std::min(output.size(), max_prompt_bytes));
    return proto::trim(tail.substr(tail.rfind('\n') + 1));
}

} // namespace

void Activity::sent(std::size_t size) {
    if (size > 0) {
        bytes_sent += size;
        last_traffic = Clock::now();
        at_password_prompt = at_host_key_question = false;
    }
}

void Activity::received(std::string_view output) {
    bytes_received += output.size();
    last_traffic = Clock::now();
    const auto line = last_line(output);
    at_password_prompt =
        line.ends_with(':') && (proto::contains(line, "assword") || proto::contains(line, "assphrase"));
    at_host_key_question = line.ends_with('?') && proto::contains(line, "continue connecting (yes/no");
}

proto::ChannelStatus Activity::describe(bool whole_command) const {
    const bool stalled = at_password_prompt && age_of(last_traffic) >= 1s;
    const proto::Wait shown = stalled ? proto::Wait::password_prompt : wait;
    return {kind,
            pid,
            whole_command ? command.substr(0, max_command_bytes) : program_of(command),
            age_of(since),
            proto::describe(shown, wait_detail),
            bytes_sent,
            bytes_received,
            shown};
}

std::string program_of(std::string_view command) {
    for (const auto& word : proto::split(command.substr(0, max_command_bytes), " \t\n;|&")) {
        const std::size_t equals = word.find('=');
        const bool is_assignment =
            equals != std::string::npos && proto::is_made_of(word.substr(0, equals), "_");
        if (is_assignment && proto::is_made_of(word, "_=./:,+-@%~")) {
            continue;
        }
        std::string_view name = word;
        if (name.size() > 2 && (name.front() == '\'' || name.front() == '"') && name.back() == name.front()) {
            name = name.substr(1, name.size() - 2);
        }
        // In anything that takes a shell to read, any word may be part of a secret.
        return proto::is_made_of(name, "_./+-~")
                   ? std::string(name.substr(name.rfind('/') + 1, max_program_bytes))
                   : "sh";
    }
    return "";
}

} // namespace broker
