#include "proto/base/locations.hpp"

#include "proto/base/failure.hpp"

#include <filesystem>
#include <pwd.h>
#include <sys/stat.h>

namespace proto {
namespace {

namespace fs = std::filesystem;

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

Strings audit_paths() {
    std::string folder = environment("XDG_STATE_HOME");
    if (!folder.starts_with('/')) {
        const std::string home = environment("HOME");
        const passwd* user = home.empty() ? ::getpwuid(::geteuid()) : nullptr;
        folder = cat(user != nullptr ? user->pw_dir : home.c_str(), "/.local/state");
    }
    const std::string newest = folder + "/ssh-broker/audit.jsonl";
    return {newest, newest + ".1", newest + ".2", newest + ".3"};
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

unsigned own_peer(int socket) {
    const auto peer = os::peer_of(socket);
    if (!peer) {
        fail_errno("cannot tell who is at the other end of the socket");
    }
    if (peer->uid != ::geteuid()) {
        fail("the other end of the socket belongs to uid ", peer->uid, ", not to uid ", ::geteuid());
    }
    return peer->pid;
}

} // namespace proto
