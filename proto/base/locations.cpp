#include "proto/base/locations.hpp"

#include "proto/base/failure.hpp"

#include <fcntl.h>
#include <filesystem>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace proto {
namespace {

namespace fs = std::filesystem;

std::string by_descriptor(const Fd& fd) {
    return cat("/proc/self/fd/", fd.get());
}

/// Calls bind or connect with a path that fits.
bool with_address(decltype(&::connect) call, const Fd& socket, const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    return socket && call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

} // namespace

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

std::string socket_path() {
    const std::string chosen = environment("BROKER_SOCKET");
    return chosen.empty() ? cat("/tmp/ssh-broker-", ::geteuid(), "/broker.sock")
                          : fs::absolute(chosen).string();
}

std::string settings_path() {
    if (const std::string chosen = environment("BROKER_CONFIG"); !chosen.empty()) {
        return fs::absolute(chosen);
    }
    const std::string folder = environment("XDG_CONFIG_HOME");
    return (folder.empty() ? environment("HOME") + "/.config" : folder) + "/ssh-broker/broker.toml";
}

std::string own_executable() {
    constexpr std::string_view replaced = " (deleted)";
    const std::string path = fs::read_symlink("/proc/self/exe");
    return path.ends_with(replaced) ? path.substr(0, path.size() - replaced.size()) : path;
}

bool check_socket_folder(const std::string& socket) {
    const std::string folder = fs::path(socket).parent_path();
    struct stat link{};
    struct stat info{};
    if (::lstat(folder.c_str(), &link) != 0 && errno == ENOENT) {
        return false;
    }
    if (::stat(folder.c_str(), &info) != 0) {
        fail_errno("cannot use the socket's folder ", folder);
    }
    if (!S_ISDIR(info.st_mode) || info.st_uid != ::geteuid() || link.st_uid != info.st_uid) {
        fail("the socket's folder ", folder,
             " is not a folder of your own; set BROKER_SOCKET to another place");
    }
    if ((info.st_mode & 077) != 0) {
        fail("the socket's folder ", folder, " is open to other users; it must have mode 0700");
    }
    return true;
}

void make_socket_folder(const std::string& socket) {
    const fs::path folder = fs::path(socket).parent_path();
    std::error_code reported_below;
    fs::create_directories(folder.parent_path(), reported_below);
    if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
        fail_errno("cannot create the socket's folder ", folder.string());
    }
    check_socket_folder(socket);
}

Fd connect_unix(const std::string& path, int socket_flags) {
    Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | socket_flags, 0));
    if (path.size() < sizeof sockaddr_un::sun_path) {
        return with_address(::connect, socket, path) ? std::move(socket) : Fd();
    }
    const Fd file(::open(path.c_str(), O_PATH | O_CLOEXEC));
    return file && with_address(::connect, socket, by_descriptor(file)) ? std::move(socket) : Fd();
}

Fd listen_unix(const std::string& path, unsigned mode) {
    // A short name first: it fits any address, and the real one then appears only once it is listening.
    const Fd folder(::open(fs::path(path).parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    const std::string draft = cat(by_descriptor(folder), "/.new-", ::gettid());
    Fd socket(folder ? ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1);
    if (!with_address(::bind, socket, draft)) {
        return {};
    }
    const bool listening = ::chmod(draft.c_str(), mode) == 0 && ::listen(socket.get(), SOMAXCONN) == 0 &&
                           ::link(draft.c_str(), path.c_str()) == 0;
    const int error = errno;
    ::unlink(draft.c_str());
    errno = error;
    return listening ? std::move(socket) : Fd();
}

unsigned own_peer(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        fail_errno("cannot tell who is at the other end of the socket");
    }
    if (peer.uid != ::geteuid()) {
        fail("the other end of the socket belongs to uid ", peer.uid, ", not to uid ", ::geteuid());
    }
    return static_cast<unsigned>(peer.pid);
}

} // namespace proto
