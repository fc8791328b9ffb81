#pragma once

#include "proto/base/failure.hpp"
#include "proto/base/os.hpp"

#include <chrono>
#include <csignal>

namespace client {

/// Writes everything, waiting even on a non-blocking descriptor. False if the reader has gone.
bool write_all(int fd, std::string_view bytes);

template <class... Parts>
void print(const Parts&... parts) {
    write_all(STDOUT_FILENO, proto::cat(parts...));
}

template <class... Parts>
void print_error(const Parts&... parts) {
    write_all(STDERR_FILENO, proto::cat(parts...));
}

/// Waits for input, or its end. False only if the time ran out.
bool await_input(int fd, std::chrono::milliseconds timeout);

/// Reads what is there, waiting even on a non-blocking descriptor. 0 at the end, or on an error.
std::size_t read_some(int fd, char* buffer, std::size_t size);

/// Everything up to the end. Fails, naming `what`, past `max_bytes`.
std::string read_all(int fd, std::size_t max_bytes, std::string_view what);

/// Puts /dev/null in place of any of 0, 1 and 2 that is closed, so that nothing else gets those numbers.
void fill_standard_descriptors();
void point_at_null(int fd);

/// The terminal's width, or 80.
std::size_t columns_of(int fd);

/// Turns signals into input on a descriptor, for as long as it lives. One that is ignored stays so.
class SignalReader {
public:
    explicit SignalReader(std::initializer_list<int> numbers);
    SignalReader(const SignalReader&) = delete;
    SignalReader& operator=(const SignalReader&) = delete;
    ~SignalReader();

    [[nodiscard]] int fd() const { return watch_.fd.get(); }
    [[nodiscard]] int take() const;

private:
    proto::os::SignalWatch watch_;
};

} // namespace client
