#include "proto/run_id.hpp"

#include "proto/base/failure.hpp"
#include "proto/base/file.hpp"
#include "proto/base/locations.hpp"

#include <charconv>
#include <fcntl.h>
#include <random>

namespace proto {
namespace {

constexpr const char* run_variable = "BROKER_RUN";
constexpr std::string_view forget_suffix = ",forget";
constexpr std::size_t id_bytes = 6;
/// Scripts take the descriptors below 10 for their own.
constexpr int lowest_lock_descriptor = 100;

std::string runs_path() {
    return socket_path() + ".runs";
}

struct flock lock_of(const RunId& run) {
    struct flock lock{};
    lock.l_type = F_WRLCK;
    lock.l_len = 1;
    std::from_chars(run.text.data(), run.text.data() + run.text.size(), lock.l_start, 16);
    return lock;
}

} // namespace

RunId RunId::from_environment() {
    const std::string value = environment(run_variable);
    const RunId run{value.substr(0, value.find(',')), value.ends_with(forget_suffix)};
    return run.text.size() == 2 * id_bytes && is_made_of(run.text, "") ? run : RunId();
}

void RunId::put_in_environment() const {
    ::setenv(run_variable, cat(text, forgets ? forget_suffix : "").c_str(), 1);
}

RunId RunId::generate(bool forgets) {
    std::random_device random;
    std::string bytes(id_bytes, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
    return {hex(bytes), forgets};
}

Fd RunId::begin() const {
    make_socket_folder(socket_path());
    Fd file = open_file(runs_path(), O_RDWR | O_CREAT);
    Fd lasting(::fcntl(file.get(), F_DUPFD, lowest_lock_descriptor));
    // Closing any descriptor of the file releases the process's locks, so that must come first.
    if (lasting) {
        file = std::move(lasting);
    }
    struct flock lock = lock_of(*this);
    if (!file || ::fcntl(file.get(), F_SETLK, &lock) != 0) {
        fail_errno("cannot lock ", runs_path());
    }
    return file;
}

bool RunId::is_alive() const {
    if (text.empty()) {
        return false;
    }
    const Fd file = open_file(runs_path(), O_RDONLY);
    if (!file) {
        return errno != ENOENT; // a daemon that is short of descriptors must not take it for ended
    }
    struct flock lock = lock_of(*this);
    return ::fcntl(file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

} // namespace proto
