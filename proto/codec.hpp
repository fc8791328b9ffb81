#pragma once

#include "proto/base/bytes.hpp"

#include <tuple>

/// Turns any struct with a `fields` function into bytes and back.
namespace proto {

/// What a reader makes of a struct that ends before its last field.
enum class Missing : std::uint8_t {
    is_malformed,
    keeps_default, ///< for a stored format, which an earlier release wrote before that field was added
};

namespace detail {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

/// Real lists are far shorter. This keeps a small frame from becoming a huge allocation.
constexpr std::size_t max_list_length = 65536;

template <class T>
void put(Writer& out, const T& value);
template <class T>
void get(Reader& in, T& value, Missing missing);

} // namespace detail

template <class T>
std::string encode(const T& message) {
    Writer out;
    if constexpr (!std::is_empty_v<T>) {
        std::apply([&](const auto&... field) { (detail::put(out, field), ...); }, T::fields(message));
    }
    return out.bytes();
}

template <class T>
T decode(std::string_view bytes, Missing missing = Missing::is_malformed) {
    T message;
    Reader in(bytes);
    const auto read = [&](auto& field) {
        if (!in.done() || missing == Missing::is_malformed) {
            detail::get(in, field, missing);
        }
    };
    std::apply([&](auto&... field) { (read(field), ...); }, T::fields(message));
    return message;
}

template <class T>
void detail::put(Writer& out, const T& value) {
    if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
        out.u8(static_cast<std::uint8_t>(value));
    } else if constexpr (std::is_same_v<T, std::uint64_t>) {
        out.u64(value);
    } else if constexpr (std::is_integral_v<T>) {
        out.u32(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
        out.string(value);
    } else if constexpr (is_a<T, std::chrono::duration>) {
        out.u32(static_cast<std::size_t>(std::clamp<std::int64_t>(value.count(), 0, UINT32_MAX)));
    } else if constexpr (is_a<T, std::chrono::time_point>) {
        out.u64(static_cast<std::uint64_t>(value.time_since_epoch().count()));
    } else if constexpr (is_a<T, std::optional>) {
        out.boolean(value.has_value());
        if (value) {
            put(out, *value);
        }
    } else if constexpr (is_a<T, std::vector>) {
        out.u32(value.size());
        for (const auto& element : value) {
            put(out, element);
        }
    } else {
        out.string(encode(value));
    }
}

template <class T>
void detail::get(Reader& in, T& value, Missing missing) {
    if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
        value = static_cast<T>(in.u8());
    } else if constexpr (std::is_same_v<T, std::uint64_t>) {
        value = in.u64();
    } else if constexpr (std::is_integral_v<T> || is_a<T, std::chrono::duration>) {
        value = static_cast<T>(in.u32());
    } else if constexpr (std::is_same_v<T, std::string>) {
        value = in.string();
    } else if constexpr (is_a<T, std::chrono::time_point>) {
        value = T(typename T::duration(static_cast<std::int64_t>(in.u64())));
    } else if constexpr (is_a<T, std::optional>) {
        value.reset();
        if (in.boolean()) {
            get(in, value.emplace(typename T::value_type{}), missing);
        }
    } else if constexpr (is_a<T, std::vector>) {
        const std::size_t length = in.u32();
        if (length > max_list_length) {
            fail(Cause::malformed, "a list of ", length, " items is over the limit of ", max_list_length);
        }
        for (value.clear(); value.size() < length;) {
            get(in, value.emplace_back(), missing);
        }
    } else {
        value = decode<T>(in.string(), missing);
    }
}

} // namespace proto
