#include "broker/connect/proxy_command.hpp"

#include "broker/log/log.hpp"
#include "proto/base/locations.hpp"

namespace broker {
namespace {

constexpr std::size_t max_line_bytes = 4096;
constexpr std::size_t max_kept_lines = 8;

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
    : prompter_(prompter), passes_socket_(target.host.proxy_passes_socket) {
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
    proto::Fd their_input;
    proto::Fd their_output;
    if (passes_socket_) {
        std::tie(ends_.input, their_output) = proto::os::socket_pair();
    } else {
        std::tie(their_input, ends_.output) = proto::os::make_pipe();
        std::tie(ends_.input, their_output) = proto::os::make_pipe();
    }
    auto [our_errors, their_errors] = proto::os::make_pipe();
    child_ = std::make_unique<Child>(
        executor,
        proto::os::Spawn{
            {shell_of(environment), "-c", "exec " + target.host.endpoint.proxy_command},
            environment,
            target.directory,
            {(passes_socket_ ? their_output : their_input).get(), their_output.get(), their_errors.get()}});
    errors_ = std::make_unique<Stream>(executor, std::move(our_errors), max_line_bytes);
    errors_->on_change([this] { pass_on_errors(); });
}

Task<std::optional<Connection::Ends>> ProxyCommand::take_ends(Time deadline) {
    if (!passes_socket_) {
        co_return std::move(ends_);
    }
    if (!co_await await_ready(ends_.input.get(), Readiness::readable, deadline)) {
        co_return std::nullopt;
    }
    Connection::Ends passed{proto::os::receive_descriptor(ends_.input.get())};
    ends_.input.close();
    errors_->read_now();
    pass_on_errors();
    if (!passed.input) {
        proto::fail(proto::Cause::unreachable,
                    "the ProxyCommand passed no connection back, as ProxyUseFdpass asks");
    }
    co_return passed;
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
            if (first_lines_.size() < max_kept_lines) {
                first_lines_.push_back(line);
            }
        } else {
            log::info("ProxyCommand: ", line);
        }
        errors_->consume(std::min(end, input.size() - 1) + 1);
    }
}

} // namespace broker
