#include "client/mux/session.hpp"

#include "client/mux/claim.hpp"
#include "client/mux/protocol.hpp"
#include "client/session/relay.hpp"
#include "client/session/terminal.hpp"

#include <array>
#include <filesystem>

namespace client {
namespace {

void refuse(int socket, std::uint32_t id, std::string_view reason) {
    mux::send(socket, proto::Writer().u32(mux::failure).u32(id).string(proto::printable(reason)).bytes());
}

/// Reads the request, and makes the descriptors that follow it our own standard ones.
mux::SessionRequest take_session(int socket, proto::Reader& in) {
    mux::SessionRequest request = mux::read_session(in);
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        ::dup2(mux::receive_descriptor(socket).get(), fd);
    }
    if (auto& terminal = request.run.terminal) {
        terminal = describe_terminal(STDIN_FILENO, terminal->name);
    }
    return request;
}

void run_session(int socket, std::uint32_t id, const proto::Run& request) {
    const Reporter reporter;
    std::optional<Conversation> conversation;
    try {
        std::error_code gone;
        std::filesystem::current_path(request.target.directory, gone);
        conversation.emplace(request, reporter);
        conversation->ask_with([](const proto::Prompt&) { return std::nullopt; });
        conversation->await<proto::Started>();
    } catch (const proto::Failure& failure) {
        refuse(socket, id, failure.what());
        return;
    }
    mux::send(socket, proto::Writer().u32(mux::session_opened).u32(id).u32(0).bytes());
    int status = proto::failure_status;
    try {
        // Stock ssh puts its own terminal in raw mode.
        status = relay(*conversation, {.lifeline = socket});
    } catch (const proto::Failure& failure) {
        reporter.failure(failure.what());
    }
    mux::send(socket,
              proto::Writer().u32(mux::exit_message).u32(0).u32(static_cast<std::size_t>(status)).bytes());
}

} // namespace

void serve_mux_client(int socket, const std::string& path, const std::optional<mux::Claim>& claim) {
    while (const auto message = mux::receive(socket)) {
        proto::Reader in(*message);
        const std::uint32_t type = in.u32();
        const std::uint32_t id = in.u32();
        if (type == mux::alive_check) {
            mux::send(
                socket,
                proto::Writer().u32(mux::alive).u32(id).u32(static_cast<std::size_t>(::getpid())).bytes());
        } else if ((type == mux::terminate || type == mux::stop_listening) && claim) {
            const auto verb =
                type == mux::terminate ? proto::Control::Verb::exit : proto::Control::Verb::stop;
            release_control_path(path, claim->target);
            mux::send(socket, proto::Writer().u32(mux::ok).u32(id).bytes());
            ask_running_daemon<proto::ControlDone>(
                proto::Control{verb, claim->target, path, {}, true, claim->is_explicit});
        } else if (type != mux::new_session) {
            refuse(socket, id, "use broker-ssh for that");
        } else if (auto request = take_session(socket, in); !claim || request.wants_forwarding) {
            refuse(socket, id,
                   claim ? "use broker-ssh to forward an agent or X11"
                         : "two routes share this ControlPath, and a request does not say which it means");
            return;
        } else {
            request.run.target = claim->target;
            request.run.without_agent = claim->is_explicit && !claim->target.host.forwarded_agent.empty();
            request.run.control_path = path;
            run_session(socket, id, request.run);
            return;
        }
    }
}

} // namespace client
