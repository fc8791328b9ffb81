#include "client/transfer/local_store.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <filesystem>

namespace client::transfer {
namespace {

template <class T>
Future<Result<T>> granted(T value) {
    return Future<Result<T>>::of({std::move(value)});
}

template <class T>
Future<Result<T>> refused() {
    return Future<Result<T>>::of({.refusal = Refusal::of_errno()});
}

Future<Refusal> outcome(bool succeeded) {
    return Future<Refusal>::of(succeeded ? Refusal() : Refusal::of_errno());
}

Result<Attributes> stat_at(int directory, const char* path, int flags) {
    struct stat status{};
    if (::fstatat(directory, path, &status, flags) != 0) {
        return {.refusal = Refusal::of_errno()};
    }
    return {{static_cast<std::uint64_t>(status.st_size), status.st_mode,
             Times{status.st_atime, status.st_mtime}}};
}

std::array<timespec, 2> timespecs(const Times& times) {
    return {{{times.accessed, 0}, {times.modified, 0}}};
}

struct CloseDirectory {
    void operator()(DIR* directory) const { ::closedir(directory); }
};

} // namespace

Future<Result<Attributes>> LocalStore::stat(std::string path, Links links) {
    return Future<Result<Attributes>>::of(
        stat_at(AT_FDCWD, path.c_str(), links == Links::keep ? AT_SYMLINK_NOFOLLOW : 0));
}

/// Messages name local files as the user did.
Future<Result<std::string>> LocalStore::canonical(std::string path) {
    return granted(std::move(path));
}

Future<Result<std::string>> LocalStore::real_path(std::string path) {
    namespace fs = std::filesystem;
    constexpr int max_links = 40;
    std::error_code error;
    fs::path real = fs::absolute(path, error);
    // weakly_canonical() leaves a link alone if what it names does not exist yet.
    for (int links = 0; links < max_links && fs::is_symlink(real, error); ++links) {
        real = real.parent_path() / fs::read_symlink(real, error);
    }
    real = fs::weakly_canonical(real, error);
    return Future<Result<std::string>>::of({real, error ? Refusal::of_errno(error.value()) : Refusal()});
}

Future<Result<std::vector<Entry>>> LocalStore::list(std::string path) {
    const std::unique_ptr<DIR, CloseDirectory> directory(::opendir(path.c_str()));
    if (!directory) {
        return refused<std::vector<Entry>>();
    }
    std::vector<Entry> entries;
    while (true) {
        errno = 0;
        const dirent* found = ::readdir(directory.get());
        if (found == nullptr) {
            return errno == 0 ? granted(std::move(entries)) : refused<std::vector<Entry>>();
        }
        if (const std::string name = found->d_name; name != "." && name != "..") {
            entries.push_back(
                {name, stat_at(::dirfd(directory.get()), name.c_str(), AT_SYMLINK_NOFOLLOW).value});
        }
    }
}

Future<Refusal> LocalStore::make_directory(std::string path, std::uint32_t mode) {
    return outcome(::mkdir(path.c_str(), mode) == 0);
}

Future<Refusal> LocalStore::change_path(std::string path, Attributes attributes) {
    const auto& [size, mode, times] = attributes;
    return outcome((!size || ::truncate(path.c_str(), static_cast<off_t>(*size)) == 0) &&
                   (!times || ::utimensat(AT_FDCWD, path.c_str(), timespecs(*times).data(), 0) == 0) &&
                   (!mode || ::chmod(path.c_str(), *mode) == 0));
}

Future<Result<Store::Handle>> LocalStore::open(std::string path, Access access, std::uint32_t mode) {
    const int flags =
        access == Access::read ? O_RDONLY : O_WRONLY | O_CREAT | (access == Access::replace ? O_TRUNC : 0);
    // Writable, as OpenSSH makes it, so that the download can be resumed.
    proto::Fd file(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode | S_IWUSR));
    if (!file) {
        return refused<Handle>();
    }
    const Handle handle = proto::cat(file.get());
    files_.emplace(handle, std::move(file));
    return granted(handle);
}

Future<Result<std::string>> LocalStore::read(Handle file, std::uint64_t offset, std::size_t size) {
    std::string bytes(size, '\0');
    const ssize_t count = ::pread(files_.at(file).get(), bytes.data(), size, static_cast<off_t>(offset));
    if (count < 0) {
        return refused<std::string>();
    }
    bytes.resize(static_cast<std::size_t>(count));
    return granted(std::move(bytes));
}

Future<Refusal> LocalStore::write(Handle file, std::uint64_t offset, std::string bytes) {
    const int fd = files_.at(file).get();
    for (std::size_t done = 0; done < bytes.size();) {
        const std::string_view rest = std::string_view(bytes).substr(done);
        ssize_t count = ::pwrite(fd, rest.data(), rest.size(), static_cast<off_t>(offset + done));
        // Writes come in order, so a pipe such as /dev/stdout can take them.
        if (count < 0 && errno == ESPIPE) {
            count = ::write(fd, rest.data(), rest.size());
        }
        if (count < 0) {
            return outcome(false);
        }
        done += static_cast<std::size_t>(count);
    }
    return outcome(true);
}

Future<Refusal> LocalStore::change(Handle file, Attributes attributes) {
    const int fd = files_.at(file).get();
    const auto& [size, mode, times] = attributes;
    return outcome((!size || ::ftruncate(fd, static_cast<off_t>(*size)) == 0) &&
                   (!mode || ::fchmod(fd, *mode) == 0) &&
                   (!times || ::futimens(fd, timespecs(*times).data()) == 0));
}

Future<Refusal> LocalStore::sync(Handle file) {
    return outcome(::fsync(files_.at(file).get()) == 0);
}

Future<Refusal> LocalStore::close(Handle file) {
    const int fd = files_.at(file).release();
    files_.erase(file);
    return outcome(::close(fd) == 0);
}

bool is_local_directory(const std::string& path) {
    return LocalStore().stat(path, Store::Links::follow).take().value.is_directory();
}

} // namespace client::transfer
