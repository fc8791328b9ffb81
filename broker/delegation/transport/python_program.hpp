#pragma once

#include "proto/base/text.hpp"

/// Python that runs on a host without being installed there: its source travels on the session's stdin.
namespace broker {

struct PythonModule {
    std::string_view name;
    std::string_view text;
};

/// The source of a program that can import these modules, and calls `run` in the last one.
std::string python_program(const std::vector<PythonModule>& modules, std::string_view arguments = "");

/// What follows `python3` to run the next `size` bytes of stdin, and leave the rest unread. Its first
/// argument, less the first letter, goes to stderr. It has no character that any login shell would act on
/// inside single quotes, and no quote.
std::string python_loader(std::size_t size);

/// A command for any login shell, which runs that loader in the first of these programs that the host has.
std::string first_python_command(const proto::Strings& candidates, std::size_t size);

/// A Python literal, whatever the bytes.
std::string python_bytes(std::string_view text);

} // namespace broker
