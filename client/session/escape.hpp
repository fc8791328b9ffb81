#pragma once

#include "proto/base/failure.hpp"

namespace client {

/// Picks ssh's escape sequences, such as `~.`, out of typed input. They count only at the start of a line.
class EscapeFilter {
public:
    enum class Request : std::uint8_t { none, disconnect, suspend, help };

    explicit EscapeFilter(char escape) : escape_(escape) {}

    /// The character that an EscapeChar value names. Nothing for "none".
    static std::optional<char> parse(std::string_view value) {
        if (value.size() == 2 && value[0] == '^') {
            return static_cast<char>(value[1] & 0x1f);
        }
        if (value.size() != 1 && value != "none") {
            proto::fail("Bad escape character '", value, '\'');
        }
        return value == "none" ? std::nullopt : std::optional(value[0]);
    }

    /// Adds to `passed` what the remote should get for one typed character.
    Request feed(char letter, std::string& passed) {
        constexpr char control_z = 0x1a;
        if (std::exchange(pending_, false)) {
            if (letter == '.' || letter == control_z || letter == '?') {
                return letter == '.' ? Request::disconnect : letter == '?' ? Request::help : Request::suspend;
            }
            passed.append(letter == escape_ ? 0 : 1, escape_);
        } else if (at_line_start_ && letter == escape_) {
            pending_ = true;
            return Request::none;
        }
        at_line_start_ = letter == '\r' || letter == '\n';
        passed += letter;
        return Request::none;
    }

    [[nodiscard]] std::string help() const {
        return proto::cat("Supported escape sequences, after a newline:\r\n ", escape_,
                          ".   - end this session\r\n ", escape_, "^Z  - suspend\r\n ", escape_,
                          "?   - this message\r\n ", escape_, escape_, "   - send the escape character\r\n");
    }

private:
    char escape_;
    bool at_line_start_ = true;
    bool pending_ = false;
};

} // namespace client
