#include "broker/connect/proxy_command.hpp"

#include "broker/log/log.hpp"
#include "proto/base/locations.hpp"

namespace broker {
namespace {

constexpr std::size_t max_line_bytes = 4096;

void set_variable(proto::Strings& environment, const std::string& name, const std::string& value) {
    std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(name + '='); });
    environment.push_back(name + '=' + value);
}

std::string shell_of(const proto::Strings& environment) {
    constexpr std::string_view prefix = "SHELL=";
    const auto entry =
        std::ranges::find_if(environment, [&](const std::string& text) { return text.starts_with(prefix); });
    return entry == environment.end() || entry->size() == prefix.size() ? "/bin/sh"
                                                                        : entry->substr(prefix.size());
}

} // namespace

ProxyCommand::ProxyCommand(const Executor& executor, const proto::Target& target,
                           const std::shared_ptr<Prompter>& prompter, PromptRelay& relay)
    : prompter_(prompter) {
    const std::string token = proto::hex(random_bytes(16));
    relay.obtain(token, [&] { return prompter; });
    const std::string own = proto::os::own_executable();
    proto::Strings environment = target.environment;
    set_variable(environment, "SSH_ASKPASS", own.substr(0, own.rfind('/')) + "/broker-askpass");
    // Not "force", which would take the prompt away from an sshpass in the command. Without it ssh wants a
    // DISPLAY.
    set_variable(environment, "SSH_ASKPASS_REQUIRE", "");
    if (std::ranges::none_of(environment, [](const auto& entry) {
            return entry.starts_with("DISPLAY=") && entry != "DISPLAY=";
        })) {
        set_variable(environment, "DISPLAY", "none");
    }
    set_variable(environment, "BROKER_SOCKET", proto::socket_path());
    set_variable(environment, proto::prompt_token_variable, token);

    // Pipes, as in OpenSSH: a program may behave differently on a socket.
    auto [their_input, our_output] = proto::os::make_pipe();
    auto [our_input, their_output] = proto::os::make_pipe();
    auto [our_errors, their_errors] = proto::os::make_pipe();
    child_ = std::make_unique<Child>(
        executor,
        proto::os::Spawn{{shell_of(environment), "-c", "exec " + target.host.endpoint.proxy_command},
                         environment,
                         target.directory,
                         {their_input.get(), their_output.get(), their_errors.get()}});
    ends_ = {std::move(our_input), std::move(our_output)};
    errors_ = std::make_unique<Stream>(executor, std::move(our_errors), max_line_bytes);
    errors_->on_change([this] { pass_on_errors(); });
}

void ProxyCommand::pass_on_errors() {
    while (!errors_->input().empty()) {
        const auto input = errors_->input();
        const auto end = input.find('\n');
        if (end == std::string_view::npos && input.size() < max_line_bytes && !errors_->ended()) {
            return;
        }
        const std::string line(proto::trim(input.substr(0, end)));
        if (const auto prompter = prompter_.lock()) {
            prompter->tell(proto::Notice::Level::error, line);
        } else {
            log::info("ProxyCommand: ", line);
        }
        errors_->consume(std::min(end, input.size() - 1) + 1);
    }
}

} // namespace broker
