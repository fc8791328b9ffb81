#include "broker/ssh/session_requests.hpp"

namespace broker {
namespace {

using proto::Writer;

Writer& put_size(Writer& out, const proto::WindowSize& size) {
    return out.u32(size.columns).u32(size.rows).u32(size.width_pixels).u32(size.height_pixels);
}

} // namespace

std::size_t request_exec(Channel& session, std::string_view command) {
    return session.request("exec", Writer().string(command).bytes());
}

std::size_t request_shell(Channel& session) {
    return session.request("shell", {});
}

std::size_t request_subsystem(Channel& session, std::string_view name) {
    return session.request("subsystem", Writer().string(name).bytes());
}

std::size_t request_terminal(Channel& session, const proto::Terminal& terminal) {
    return session.request(
        "pty-req", put_size(Writer().string(terminal.name), terminal.size).string(terminal.modes).bytes());
}

void send_variables(Channel& session, const proto::Strings& variables) {
    for (const std::string_view variable : variables) {
        const auto name = variable.substr(0, variable.find('='));
        const auto value = variable.substr(std::min(name.size() + 1, variable.size()));
        session.notify("env", Writer().string(name).string(value).bytes());
    }
}

void send_window_size(Channel& session, const proto::WindowSize& size) {
    Writer out;
    session.notify("window-change", put_size(out, size).bytes());
}

void send_agent_request(Channel& session) {
    session.notify("auth-agent-req@openssh.com", {});
}

void send_end_of_write(Channel& session) {
    session.notify("eow@openssh.com", {});
}

} // namespace broker
