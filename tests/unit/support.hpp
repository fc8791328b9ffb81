#pragma once

#include "broker/async/clock.hpp"
#include "proto/base/failure.hpp"

#include <doctest/doctest.h>
#include <ostream>

using namespace std::literals;
using proto::cat;
using proto::Strings;

/// Where a fake clock begins.
constexpr broker::Time start(1000h);

/// Checks for a proto::Failure whose message has these words.
#define CHECK_FAILS(expression, words)                                                                       \
    CHECK_THROWS_WITH_AS(static_cast<void>(expression), doctest::Contains(words), proto::Failure)

template <>
struct doctest::StringMaker<Strings> {
    static String convert(const Strings& strings) { return cat('[', proto::join(strings, "|"), ']').c_str(); }
};
