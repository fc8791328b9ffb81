#include "client/session/relay.hpp"

#include "client/session/escape.hpp"
#include "client/session/sink.hpp"
#include "client/session/terminal.hpp"
#include "client/system/io.hpp"
#include "proto/base/os.hpp"

#include <array>

namespace client {
namespace {

using proto::FrameType;

constexpr std::size_t read_bytes = 256 << 10;
constexpr std::size_t report_bytes = 128 << 10;

class Relay {
public:
    Relay(Conversation& conversation, const RelayOptions& options)
        : conversation_(conversation), link_(conversation.link()), options_(options) {
        if (options.has_terminal) {
            raw_mode_.emplace(STDIN_FILENO);
        }
        if (options.has_terminal && options.escape) {
            escapes_.emplace(*options.escape);
        }
    }

    int run() {
        while (!interrupted_) {
            take_frames();
            report_output();
            if (finished() && output_.drained() && errors_.drained()) {
                break;
            }
            link_.flush();
            wait();
        }
        return outcome();
    }

private:
    [[nodiscard]] bool finished() const { return status_ || failure_; }

    void take_frames() {
        try {
            while (const auto frame = finished() ? std::nullopt : link_.next_frame()) {
                take(*frame);
            }
            if (link_.ended() && !finished()) {
                DaemonLink::fail_lost();
            }
        } catch (const proto::Failure& failure) {
            failure_ = failure.what();
        }
    }

    void take(const proto::Frame& frame) {
        switch (frame.type) {
        case FrameType::output: output_.write(frame.payload); break;
        case FrameType::error_output: errors_.write(frame.payload); break;
        case FrameType::output_end: output_ending_ = true; break;
        case FrameType::credit: credit_ += proto::decode<proto::Credit>(frame.payload).bytes; break;
        case FrameType::done: status_ = proto::decode<proto::Exited>(frame.payload).status; break;
        default: conversation_.handle(frame);
        }
    }

    void report_output() {
        unreported_ += output_.take_progress() + errors_.take_progress();
        if (unreported_ >= report_bytes) {
            link_.send(proto::Consumed{static_cast<std::uint32_t>(std::exchange(unreported_, 0))});
        }
        if (output_.error() != 0 && !std::exchange(told_output_closed_, true)) {
            link_.send(FrameType::output_closed, {});
        }
        if (output_ending_ && output_.drained() && !finished()) {
            output_ending_ = false;
            output_.close();
        }
    }

    void wait() {
        const bool wants_input = !input_ended_ && !finished() && credit_ >= 2 && link_.backlog() < read_bytes;
        std::array<pollfd, 7> wanted{{finished() ? pollfd{-1, 0, 0} : link_.interest(),
                                      {wants_input ? STDIN_FILENO : -1, POLLIN, 0},
                                      output_.interest(),
                                      errors_.interest(),
                                      {signals_.fd(), POLLIN, 0},
                                      {options_.lifeline, proto::os::hang_up_event(), 0},
                                      {options_.notes ? options_.notes->descriptor : -1, POLLIN, 0}}};
        proto::os::poll(wanted, -1);
        const auto& [link, input, output, errors, signals, lifeline, notes] = wanted;
        link_.on_ready(link.revents);
        if (notes.revents != 0) {
            pass_notes();
        }
        if (input.revents != 0) {
            read_input();
        }
        if (output.revents != 0 || errors.revents != 0) {
            errors_.resume();
            output_.resume();
        }
        if (const int signal = signals.revents != 0 ? signals_.take() : 0;
            signal == SIGWINCH && options_.has_terminal) {
            link_.send(window_size(STDIN_FILENO));
        } else if ((signal != 0 && signal != SIGWINCH) || lifeline.revents != 0) {
            interrupted_ = true;
        }
    }

    void pass_notes() {
        while (const auto note = options_.notes ? options_.notes->next() : std::nullopt) {
            link_.send(*note);
        }
        link_.flush();
    }

    void read_input() {
        const ssize_t count = escapes_ ? read_typed(*escapes_)
                                       : link_.send_input_from(STDIN_FILENO, std::min(credit_, read_bytes));
        if (count > 0) {
            credit_ -= escapes_ ? 0 : static_cast<std::size_t>(count);
            if (count == 64 << 10 && !std::exchange(widened_, true)) {
                widen_pipe(STDIN_FILENO);
            }
        } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
            input_ended_ = true;
            link_.send(FrameType::input_end, {});
        }
    }

    ssize_t read_typed(EscapeFilter& escapes) {
        std::array<char, 4096> typed{};
        // One less than the credit, for an escape character that is still held back.
        const ssize_t count = ::read(STDIN_FILENO, typed.data(), std::min(typed.size(), credit_ - 1));
        std::string passed;
        for (const char letter :
             std::string_view(typed.data(), count > 0 ? static_cast<std::size_t>(count) : 0)) {
            switch (escapes.feed(letter, passed)) {
            case EscapeFilter::Request::disconnect: interrupted_ = true; return count;
            case EscapeFilter::Request::help: print_error(escapes.help()); break;
            case EscapeFilter::Request::suspend: suspend(); break;
            case EscapeFilter::Request::none: break;
            }
        }
        if (!passed.empty()) {
            credit_ -= passed.size();
            link_.send(FrameType::input, passed);
        }
        return count;
    }

    void suspend() {
        raw_mode_.reset();
        static_cast<void>(std::raise(SIGTSTP));
        raw_mode_.emplace(STDIN_FILENO);
        link_.send(window_size(STDIN_FILENO));
    }

    [[nodiscard]] int outcome() const {
        if (failure_) {
            proto::fail(*failure_);
        }
        if (output_.lost_data()) {
            proto::fail("cannot write the command's output: ", proto::error_text(output_.error()));
        }
        return interrupted_ ? proto::failure_status
                            : static_cast<int>(status_.value_or(proto::failure_status));
    }

    Conversation& conversation_;
    DaemonLink& link_;
    const RelayOptions& options_;
    const SignalReader signals_{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};
    std::optional<RawMode> raw_mode_;
    std::optional<EscapeFilter> escapes_;
    Sink output_{STDOUT_FILENO};
    Sink errors_{STDERR_FILENO};
    std::size_t credit_ = proto::initial_credit_bytes;
    std::size_t unreported_ = 0;
    std::optional<std::uint32_t> status_;
    std::optional<std::string> failure_;
    bool input_ended_ = false;
    bool output_ending_ = false;
    bool told_output_closed_ = false;
    bool widened_ = false;
    bool interrupted_ = false;
};

} // namespace

int relay(Conversation& conversation, const RelayOptions& options) {
    return Relay(conversation, options).run();
}

} // namespace client
