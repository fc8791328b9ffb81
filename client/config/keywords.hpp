#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace client {

/// One ssh_config keyword: how it is written, and what the broker does about it.
struct Keyword {
    enum class Syntax : std::uint8_t {
        flag,   ///< yes or no
        choice, ///< one of `choices`
        number,
        duration,
        port,
        word,
        words,
        list,       ///< one word per line, and the lines add up
        command,    ///< the rest of the line
        algorithms, ///< a list that may start with +, - or ^
        forward,
        send_env,
        set_env,
        obsolete, ///< anything, ignored
    };

    enum class Support : std::uint8_t {
        honoured,
        harmless,   ///< ignoring it neither weakens security nor changes the route
        falls_back, ///< any value but the default sends the call to OpenSSH
    };

    std::string_view name;
    Syntax syntax;
    Support support;
    std::string_view fallback; ///< the default; words are separated by spaces
    std::string_view choices;  ///< separated by spaces
};

std::span<const Keyword> keywords();

/// By any spelling or older name. Null if there is none.
const Keyword* find_keyword(std::string_view name);

} // namespace client
