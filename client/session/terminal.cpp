#include "client/session/terminal.hpp"

#include "proto/base/os.hpp"

#include <array>
#include <sys/ioctl.h>
#include <unistd.h>

namespace client {
namespace {

// The opcodes are those of RFC 4254 section 8 and RFC 8160.
struct Mode {
    std::uint8_t opcode;
    tcflag_t value;
};

constexpr auto characters = std::to_array<Mode>({{1, VINTR},
                                                 {2, VQUIT},
                                                 {3, VERASE},
                                                 {4, VKILL},
                                                 {5, VEOF},
                                                 {6, VEOL},
                                                 {7, VEOL2},
                                                 {8, VSTART},
                                                 {9, VSTOP},
                                                 {10, VSUSP},
                                                 {12, VREPRINT},
                                                 {13, VWERASE},
                                                 {14, VLNEXT},
                                                 {18, VDISCARD}});
constexpr auto input_flags = std::to_array<Mode>({{30, IGNPAR},
                                                  {31, PARMRK},
                                                  {32, INPCK},
                                                  {33, ISTRIP},
                                                  {34, INLCR},
                                                  {35, IGNCR},
                                                  {36, ICRNL},

                                                  {38, IXON},
                                                  {39, IXANY},
                                                  {40, IXOFF},
                                                  {41, IMAXBEL},
                                                  {42, IUTF8}});
constexpr auto local_flags = std::to_array<Mode>({{50, ISIG},
                                                  {51, ICANON},

                                                  {53, ECHO},
                                                  {54, ECHOE},
                                                  {55, ECHOK},
                                                  {56, ECHONL},
                                                  {57, NOFLSH},
                                                  {58, TOSTOP},
                                                  {59, IEXTEN},
                                                  {60, ECHOCTL},
                                                  {61, ECHOKE},
                                                  {62, PENDIN}});
constexpr auto output_flags =
    std::to_array<Mode>({{70, OPOST}, {72, ONLCR}, {73, OCRNL}, {74, ONOCR}, {75, ONLRET}});
constexpr std::uint8_t end_of_modes = 0;
constexpr std::uint8_t disabled = 255;

std::string encode_modes(int fd) {
    proto::Writer out;
    if (termios settings{}; ::tcgetattr(fd, &settings) == 0) {
        for (const auto [opcode, index] : characters) {
            out.u8(opcode).u32(settings.c_cc[index] == _POSIX_VDISABLE ? disabled : settings.c_cc[index]);
        }
        const auto add_flags = [&](const auto& modes, tcflag_t flags) {
            for (const auto [opcode, flag] : modes) {
                out.u8(opcode).u32((flags & flag) != 0 ? 1 : 0);
            }
        };
        add_flags(input_flags, settings.c_iflag);
        add_flags(local_flags, settings.c_lflag);
        add_flags(output_flags, settings.c_oflag);
        const auto capitals = proto::os::capitals_flags();
        add_flags(std::array{Mode{37, capitals.input}}, settings.c_iflag);
        add_flags(std::array{Mode{52, capitals.local}}, settings.c_lflag);
        add_flags(std::array{Mode{71, capitals.output}}, settings.c_oflag);
    }
    return out.u8(end_of_modes).bytes();
}

} // namespace

proto::WindowSize window_size(int fd) {
    winsize size{};
    ::ioctl(fd, TIOCGWINSZ, &size);
    return {size.ws_col, size.ws_row, size.ws_xpixel, size.ws_ypixel};
}

proto::Terminal describe_terminal(int fd, std::string name) {
    return {std::move(name), window_size(fd), encode_modes(fd)};
}

RawMode::RawMode(int fd) : fd_(fd) {
    if (termios settings{}; ::tcgetattr(fd, &settings) == 0) {
        before_ = settings;
        ::cfmakeraw(&settings);
        ::tcsetattr(fd, TCSADRAIN, &settings);
    }
}

RawMode::~RawMode() {
    if (before_) {
        ::tcsetattr(fd_, TCSADRAIN, &*before_);
    }
}

} // namespace client
