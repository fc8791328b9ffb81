#include "client/link/prompt.hpp"

#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

#include <array>
#include <fcntl.h>
#include <poll.h>
#include <termios.h>

namespace client {
namespace {

using Kind = proto::Prompt::Kind;

constexpr std::size_t max_answer_bytes = 1023;

std::optional<std::string> read_line(int terminal, const SignalReader& signals, int& signal) {
    std::string line;
    line.reserve(max_answer_bytes);
    while (true) {
        std::array<pollfd, 2> wanted{{{terminal, POLLIN, 0}, {signals.fd(), POLLIN, 0}}};
        proto::os::poll(wanted, -1);
        signal = wanted[1].revents != 0 ? signals.take() : 0;
        char letter = 0;
        if (signal != 0 || ::read(terminal, &letter, 1) != 1) {
            proto::wipe(line);
            return std::nullopt;
        }
        if (letter == '\n' || letter == '\r') {
            return line;
        }
        line.append(line.size() < max_answer_bytes ? 1 : 0, letter);
    }
}

std::optional<std::string> ask_terminal(int terminal, const std::string& text, bool echoed) {
    int signal = 0;
    std::optional<std::string> answer;
    {
        const SignalReader signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};
        termios before{};
        const bool hides = !echoed && ::tcgetattr(terminal, &before) == 0;
        termios hidden = before;
        hidden.c_lflag &= ~static_cast<tcflag_t>(ECHO | ECHONL);
        if (hides) {
            ::tcsetattr(terminal, TCSAFLUSH, &hidden);
        }
        write_all(terminal, text);
        answer = read_line(terminal, signals, signal);
        if (hides) {
            ::tcsetattr(terminal, TCSAFLUSH, &before);
            write_all(terminal, "\n");
        }
    }
    if (signal != 0) {
        static_cast<void>(std::raise(signal));
    }
    return answer;
}

std::optional<std::string> ask_program(const std::string& text) {
    const std::string program = proto::environment("SSH_ASKPASS");
    Captured result = capture({program.empty() ? "/usr/bin/ssh-askpass" : program, text});
    std::optional<std::string> answer;
    if (result.status == 0) {
        answer = result.output.substr(0, std::min(result.output.find_first_of("\r\n"), max_answer_bytes));
    }
    proto::wipe(result.output);
    return answer;
}

} // namespace

std::optional<std::string> ask_person(const proto::Prompt& prompt, const Reporter& reporter) {
    proto::os::forbid_inspection();
    const std::string text = proto::printable(prompt.text, "\n\t");
    const std::string required = proto::lower(proto::environment("SSH_ASKPASS_REQUIRE"));
    const bool has_display =
        !proto::environment("DISPLAY").empty() || !proto::environment("WAYLAND_DISPLAY").empty();
    const bool program_allowed = required == "force" || (has_display && required != "never");
    const proto::Fd terminal(::open("/dev/tty", O_RDWR | O_CLOEXEC));
    if (program_allowed && (required == "force" || required == "prefer" || !terminal)) {
        return ask_program(text);
    }
    if (!terminal) {
        return std::nullopt;
    }
    if (prompt.repeated) {
        reporter.show({proto::Notice::Level::error, "Permission denied, please try again."});
    }
    return ask_terminal(terminal.get(), text,
                        prompt.kind == Kind::echoed || prompt.kind == Kind::confirmation);
}

bool person_is_watching() {
    return ::tcgetsid(STDERR_FILENO) == ::getsid(0);
}

} // namespace client
