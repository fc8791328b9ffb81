#pragma once

#include "client/transfer/future.hpp"
#include "proto/base/failure.hpp"

#include <sys/stat.h>

namespace client::transfer {

struct Times {
    std::int64_t accessed = 0;
    std::int64_t modified = 0;
};

/// What is known about a file, or what to change about it.
struct Attributes {
    std::optional<std::uint64_t> size;
    std::optional<std::uint32_t> mode;
    std::optional<Times> times;

    /// 0 if the server did not say.
    [[nodiscard]] std::uint32_t type() const { return mode.value_or(0) & S_IFMT; }
    [[nodiscard]] bool is_directory() const { return type() == S_IFDIR; }
    [[nodiscard]] bool is_link() const { return type() == S_IFLNK; }
    [[nodiscard]] bool is_regular() const { return type() == S_IFREG; }
};

struct Entry {
    std::string name;
    Attributes attributes; ///< of a link itself
};

/// Why one operation was refused, if it was.
struct Refusal {
    enum class Kind : std::uint8_t { none, end_of_file, missing, other };
    Kind kind = Kind::none;
    std::string text; ///< such as "Permission denied"

    static Refusal of_errno(int number = errno) {
        return {number == ENOENT ? Kind::missing : Kind::other, proto::error_text(number)};
    }
    [[nodiscard]] bool empty() const { return kind == Kind::none; }
};

template <class T>
struct Result {
    T value{};
    Refusal refusal;

    explicit operator bool() const { return refusal.empty(); }
};

class Stripes;

/// Files, here or on a server. A refusal concerns one file, and is returned. A broken session concerns all of
/// them, and is thrown from the future. No argument need outlive the call.
class Store {
public:
    using Handle = std::string;
    enum class Links : std::uint8_t { follow, keep };
    enum class Access : std::uint8_t { read, write, replace };

    Store() = default;
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;
    virtual ~Store() = default;

    virtual Future<Result<Attributes>> stat(std::string path, Links links) = 0;
    /// The path as messages should give it.
    virtual Future<Result<std::string>> canonical(std::string path) = 0;
    /// Absolute, with every link resolved. The last component need not exist.
    virtual Future<Result<std::string>> real_path(std::string path) = 0;
    /// Each name is one path component, and never `.` or `..`.
    virtual Future<Result<std::vector<Entry>>> list(std::string path) = 0;
    virtual Future<Refusal> make_directory(std::string path, std::uint32_t mode) = 0;
    virtual Future<Refusal> change_path(std::string path, Attributes attributes) = 0;

    /// `mode` is for a file that this creates.
    virtual Future<Result<Handle>> open(std::string path, Access access, std::uint32_t mode) = 0;
    /// At most `size` bytes, and none only at the end of the file.
    virtual Future<Result<std::string>> read(Handle file, std::uint64_t offset, std::size_t size) = 0;
    virtual Future<Refusal> write(Handle file, std::uint64_t offset, std::string bytes) = 0;
    virtual Future<Refusal> change(Handle file, Attributes attributes) = 0;
    virtual Future<Refusal> sync(Handle file) = 0;
    virtual Future<Refusal> close(Handle file) = 0;

    /// A faster way to write that many bytes, if there may be one.
    virtual Stripes* stripes_for(std::uint64_t /*size*/) { return nullptr; }

    /// The most that one read or write may carry. It can grow as a session learns more.
    [[nodiscard]] virtual std::size_t max_request_bytes() const = 0;

    /// How many files and directories may be open at once. For one caller at a time, after a first answer.
    virtual Future<std::size_t> max_handles() = 0;

    /// Whether requests surely take effect in the order of the calls. SFTP demands that for one file, but
    /// some servers hand writes to other threads.
    [[nodiscard]] virtual bool keeps_order() const = 0;
};

} // namespace client::transfer
